//! Reads and hashes a file's content.

use std::{
    borrow::Cow,
    fs,
    io::{self, Read},
    process::Stdio,
};

use gix::{ObjectId, objs::Kind};
use review_core::{
    change::{Digest, FileMode},
    source::{MAX_FILE_BYTES, SourceError},
    workspace::FileState,
};

use super::{
    Result,
    file::{Captured, File, MAX_OBJECT_BYTES, submodule_line},
    unreadable,
    worker::Worker,
};

/// The number of leading bytes that git inspects to decide whether a file is binary.
const SAMPLE_BYTES: usize = 8000;
/// A blob larger than this is streamed through the `git` program by `Worker::stream`, so that it is never
/// fully in memory.
const MAX_UNSTREAMED_BYTES: u64 = 1 << 20;

impl Captured {
    /// Reads and hashes all of `input`, passing each chunk to `observe`. Only the first [`SAMPLE_BYTES`] are
    /// stored.
    pub(super) fn stream(
        worker: &Worker,
        mut input: impl Read,
        mut observe: impl FnMut(&[u8]),
    ) -> io::Result<Self> {
        let (mut bytes, mut size, mut result) = (Vec::new(), 0, Ok(()));
        let sha256 = Digest::of_chunks(std::iter::from_fn(|| {
            let mut chunk = Vec::with_capacity(1 << 16);
            let read = input.by_ref().take(1 << 16).read_to_end(&mut chunk);
            result = read.and_then(|_| worker.check_cancelled().map_err(io::Error::other));
            bytes.extend(chunk.iter().take(SAMPLE_BYTES - bytes.len()));
            size += chunk.len() as u64;
            observe(&chunk);
            (result.is_ok() && !chunk.is_empty()).then_some(chunk)
        }));
        result.map(|()| Self { bytes, size, sha256, disk_path: None, is_filtered: false })
    }
}

impl Worker {
    /// Returns the file's bytes, or [`SourceError::TooLarge`] if there are more than `limit`.
    pub(super) fn content<'a>(&self, file: &'a File, limit: usize) -> Result<Cow<'a, [u8]>> {
        let bytes = match &file.captured {
            Some(captured) if captured.size > MAX_FILE_BYTES as u64 => {
                return Err(SourceError::TooLarge { limit: limit.min(MAX_FILE_BYTES) });
            }
            Some(captured) => captured.read()?,
            None if file.mode == FileMode::Submodule => Cow::Owned(submodule_line(file.id).into()),
            // The size is checked after loading, because checking first would cost a second lookup for each
            // file.
            None => Cow::Owned(match self.try_object(file.id, Kind::Blob)? {
                Some(bytes) => bytes,
                // gix refused to unpack the object within its memory limit. The blob may still be small, if
                // it is stored as a delta against a huge one, so try the `git` program.
                None => self.read_through_git(file, limit)?,
            }),
        };
        if bytes.len() > limit { Err(SourceError::TooLarge { limit }) } else { Ok(bytes) }
    }

    /// Passes the file's entire content to `visit`, in one or more chunks. There is no size limit.
    pub(super) fn stream(&self, file: &File, visit: &dyn Fn(&[u8])) -> Result<()> {
        let size = self.size(file)?;
        match &file.captured {
            None if size > MAX_UNSTREAMED_BYTES => {
                let read = self.stream_blob(file.id, |blob| Captured::stream(self, blob, visit))?;
                let cut_short = || unreadable(format!("blob {} is cut short", file.id));
                (read.size == size).then_some(()).ok_or_else(cut_short)
            }
            Some(captured) if size > MAX_FILE_BYTES as u64 => {
                // Open only a regular file, because opening a named pipe could block forever.
                let full_path = captured.disk_path.as_ref().filter(|full_path| full_path.is_file());
                let input = full_path.and_then(|full_path| fs::File::open(full_path).ok());
                let read = input.and_then(|it| Captured::stream(self, it.take(size), visit).ok());
                match read.is_some_and(|read| read.sha256 == captured.sha256) {
                    true => Ok(()),
                    false => {
                        Err(SourceError::Unavailable("it changed after it was captured".into()))
                    }
                }
            }
            _ => self.content(file, MAX_FILE_BYTES).map(|bytes| visit(&bytes)),
        }
    }

    /// Reads a file from the object store by running `git cat-file`.
    pub(super) fn read_through_git(&self, file: &File, limit: usize) -> Result<Vec<u8>> {
        let size = Some(self.size(file)?).filter(|size| *size <= limit as u64);
        let mut bytes = vec![0; size.ok_or(SourceError::TooLarge { limit })? as usize];
        self.stream_blob(file.id, |blob| blob.read_exact(&mut bytes))?;
        Ok(bytes)
    }

    pub(super) fn size(&self, file: &File) -> Result<u64> {
        Ok(match &file.captured {
            Some(captured) => captured.size,
            None if file.mode == FileMode::Submodule => submodule_line(file.id).len() as u64,
            None if file.id.is_empty_blob() => 0,
            None => {
                self.fetch_one(file.id);
                let header = self.git.try_find_header(file.id).map_err(unreadable)?;
                header.ok_or_else(|| self.missing(file.id))?.size()
            }
        })
    }

    /// Returns the first bytes of a file that is too large to load.
    pub(super) fn sample(&self, file: &File) -> Result<Vec<u8>> {
        if let Some(captured) = &file.captured {
            return Ok(captured.bytes.clone());
        }
        let mut sample = vec![0; SAMPLE_BYTES];
        self.stream_blob(file.id, |blob| blob.read_exact(&mut sample))?;
        Ok(sample)
    }

    /// Returns the file's mode, SHA-256 and size, for a `Manifest` of uncommitted work.
    pub(super) fn state(&self, file: &File) -> Result<FileState> {
        let state = |content: &Captured| FileState::new(file.mode, content.sha256, content.size);
        if let Some(captured) = &file.captured {
            return Ok(state(captured));
        }
        match self.content(file, MAX_FILE_BYTES) {
            Err(SourceError::TooLarge { .. }) => {
                let streamed =
                    self.stream_blob(file.id, |blob| Captured::stream(self, blob, |_| {}))?;
                let complete = streamed.size == self.size(file)?;
                complete
                    .then(|| state(&streamed))
                    .ok_or_else(|| unreadable(format!("blob {} is cut short", file.id)))
            }
            content => Ok(FileState::of(file.mode, &content?)),
        }
    }

    /// Loads the object `id`, which must be of the given `kind`.
    pub(super) fn object(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        let limit = MAX_OBJECT_BYTES >> 20;
        let too_large = || unreadable(format!("the {kind} {id} is past the limit of {limit} MiB"));
        self.try_object(id, kind)?.ok_or_else(too_large)
    }

    /// Loads the object `id`. Returns `None` if unpacking it needs more than [`MAX_OBJECT_BYTES`].
    fn try_object(&self, id: ObjectId, kind: Kind) -> Result<Option<Vec<u8>>> {
        // gix panics if the id uses a different hash function than the repository does.
        if id.kind() != self.git.object_hash() {
            return Err(self.missing(id));
        }
        if id.is_empty_blob() && kind == Kind::Blob {
            return Ok(Some(Vec::new()));
        }
        self.fetch_one(id);
        match self.git.try_find_object(id) {
            Ok(Some(object)) if object.kind == kind => Ok(Some(object.detach().data)),
            Ok(Some(object)) => Err(unreadable(format!("{id} is a {}, not a {kind}", object.kind))),
            Ok(None) => Err(self.missing(id)),
            Err(error) if error.is_resource_exhausted() => Ok(None),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Calls `read` with a stream of the blob's content. This runs the `git` program, because gix can only
    /// load a blob into memory all at once.
    fn stream_blob<T>(
        &self,
        id: ObjectId,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        let failed = |error| unreadable(format!("`git cat-file` gave no blob {id}: {error}"));
        let mut command =
            self.repository.program().args(["cat-file", "blob", &id.to_string()]).command();
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(failed)?;
        let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe.into());
        let result = output.and_then(|mut output| read(&mut output));
        // The output pipe is closed by now, so `git` exits even if `read` stopped early.
        child.wait().and(result).map_err(failed)
    }
}
