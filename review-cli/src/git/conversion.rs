//! Converts a file's bytes as `git add` would. Git's built-in conversions (line endings, encoding and the
//! `ident` keyword) are applied, but no external filter is run.

use std::io::{self, Read as _};

use gix::{
    attrs::search::Outcome,
    bstr::BStr,
    filter::plumbing::{Pipeline, pipeline::CrlfRoundTripCheck},
    worktree::{Stack, stack::state::attributes::Source},
};
use review_core::source::MAX_FILE_BYTES;

use super::{file::File, index::Index, worker::Worker};

/// The state needed to apply git's built-in conversions, as `.gitattributes` configures them.
pub(super) struct Conversions {
    pipeline: Pipeline,
    /// Two views of the `.gitattributes` files. The first prefers the files in the work tree, and the second
    /// reads only the index.
    attributes: [Stack; 2],
}

impl Conversions {
    pub(super) fn new(worker: &Worker, index: &Index) -> gix::Result<Self> {
        let mut options = gix::filter::Pipeline::options(&worker.git)?;
        options.drivers.clear();
        options.crlf_roundtrip_check = CrlfRoundTripCheck::Skip;
        let stack =
            |source| gix::Result::Ok(worker.git.attributes_only(&index.state, source)?.detach());
        Ok(Self {
            pipeline: Pipeline::new(Default::default(), worker.git.object_hash(), options),
            attributes: [stack(Source::WorktreeThenIdMapping)?, stack(Source::IdMapping)?],
        })
    }

    /// Returns `raw` with its line endings, encoding and `ident` keyword converted, or `None` if no
    /// conversion applies. `name` is the file's path, and `indexed` is its version in the index.
    pub(super) fn convert(
        &mut self,
        worker: &Worker,
        name: &BStr,
        raw: &[u8],
        indexed: Option<&File>,
    ) -> io::Result<Option<Vec<u8>>> {
        let attributes = self.attributes[0].at_entry(name, None, &worker.git.objects)?;
        let mut converted = self
            .pipeline
            .convert_to_git(
                raw,
                gix::path::from_byte_slice(name).map_err(io::Error::other)?,
                &mut |_, found| _ = attributes.matching_attributes(found),
                &mut |buffer| {
                    let content =
                        indexed.and_then(|file| worker.content(file, MAX_FILE_BYTES).ok());
                    Ok(content.map(|content| *buffer = content.into_owned()))
                },
            )
            .map_err(io::Error::other)?;
        if !converted.is_changed() {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(raw.len());
        converted.read_to_end(&mut bytes)?;
        // Re-encoding can make the file exceed the size limit for files that are loaded completely.
        if bytes.len() > MAX_FILE_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(Some(bytes))
        }
    }

    /// Returns whether git would pass the file through a clean filter, such as git-crypt, before storing it.
    ///
    /// A `filter` attribute counts only if that filter is configured, or if `indexed`, the file's version in
    /// the index, looks encrypted (it contains a NUL byte). Otherwise a change could hide a file from review
    /// just by adding the attribute. The attributes in the index count too, so that an unstaged edit which
    /// removes the attribute does not expose the file.
    pub(super) fn is_filtered(
        &mut self,
        worker: &Worker,
        name: &BStr,
        indexed: Option<&File>,
    ) -> io::Result<bool> {
        let config = worker.git.config_snapshot();
        for stack in &mut self.attributes {
            let mut found = Outcome::default();
            // This first lookup loads the `.gitattributes` files, which must happen before `filter` can be
            // selected.
            _ = stack.at_entry(name, None, &worker.git.objects)?;
            found.initialize_with_selection(stack.attributes_collection(), ["filter"]);
            stack.at_entry(name, None, &worker.git.objects)?.matching_attributes(&mut found);
            let Some(filter) = found
                .iter_selected()
                .find_map(|found| found.assignment.state.as_bstr().map(ToString::to_string))
            else {
                continue;
            };
            let is_set_up = |key: &&str| {
                config
                    .string(format!("filter.{filter}.{key}").as_str())
                    .is_some_and(|it| !it.is_empty())
            };
            let looks_encrypted =
                |file| worker.content(file, MAX_FILE_BYTES).is_ok_and(|stored| stored.contains(&0));
            if ["clean", "process"].iter().any(is_set_up) || indexed.is_some_and(looks_encrypted) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
