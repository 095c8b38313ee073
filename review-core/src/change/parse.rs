//! Parses unified diffs from git, Subversion, `diff -u` and emailed patches.

use std::collections::BTreeSet;

use super::{
    BinaryKind, Commit, Content, Diff, Digest, Entry, FileDiff, FileMode, Hunk, RepoPath, Sides,
    header::{self, Names},
    hunk::{NO_NEWLINE, Surroundings, split_lines},
    mime, svn,
};

/// The error message for a file name in a patch that is not a valid `RepoPath`.
const BAD_NAME: &str = "the name of the file above is unreadable, or leads out of the repository";
/// The reason that is reported for a file that `svn diff` lists without any content.
const NO_SVN_CONTENT: &str =
    "Subversion shows no content for a copied or empty file; make the patch with `svn diff --git`";

/// The error for a patch that is not a valid unified diff, or is truncated.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line} of the diff: {problem}")]
pub struct ParseError {
    line: usize,
    problem: &'static str,
}

impl Diff {
    /// Parses the output of `git diff`, `git show`, `git format-patch`, `svn diff` or `diff -u`. The paths
    /// may have prefixes such as `a/` and `b/`, or none.
    ///
    /// Text around the files, such as a commit message, is skipped. Text that could be a stray part of a
    /// file's diff is an error, so that no change is silently lost.
    pub fn parse(patch: &[u8]) -> Result<Self, ParseError> {
        Ok(Self::new(Mail::parse_all(patch)?.into_iter().flat_map(|mail| mail.files).collect()))
    }
}

/// One patch of a series, such as one email from `git format-patch`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mail {
    /// The commit that the patch came from. Only patches made by git have this.
    pub(crate) commit: Option<Commit>,
    /// The changed files, in the order in which their diffs apply.
    pub(crate) files: Vec<FileDiff>,
    /// The new paths of the files that were copied. `files` lists a copy as a rename, although the original
    /// file still exists.
    pub(crate) copies: BTreeSet<RepoPath>,
}

impl Mail {
    /// Parses a series into its patches. A patch that changes no file is left out.
    pub(crate) fn parse_all(patch: &[u8]) -> Result<Vec<Self>, ParseError> {
        let patch = mime::decoded(patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch))
            .map_err(|line| ParseError {
                line,
                problem: "a part of this mail cannot be decoded as text",
            })?;
        let mut parser = Parser::new(&patch);
        let (mut mails, mut mail) = (Vec::new(), Self::default());
        while let Some(line) = parser.peek(0) {
            if let Some(section) = svn::Section::at(parser.rest) {
                (0..section.lines).for_each(|_| _ = parser.take(b""));
                section.add_to(&mut mail.files).ok_or(parser.error(BAD_NAME))?;
            } else if let Some(name) = svn::file_without_content(parser.rest) {
                (0..2).for_each(|_| _ = parser.take(b""));
                let sides = Sides::Added(parser.entry(Some(name.into()), FileMode::Regular)?);
                mail.files.push(FileDiff::new(sides, Content::Unavailable(NO_SVN_CONTENT.into())));
            } else if line.starts_with(b"diff --git ") {
                let (file, is_copy) = parser.git_file()?;
                mail.copies.extend(is_copy.then(|| file.path().clone()));
                mail.files.push(file);
            } else if parser.is_at_plain_file() {
                mail.files.push(parser.plain_file()?);
            } else {
                parser.skip_line(line)?;
                if let Some(id) = header::commit(line) {
                    let next = Self { commit: Some(Commit::new(id, "")), ..Self::default() };
                    mails.push(std::mem::replace(&mut mail, next));
                } else if let Some(commit) = mail.commit.as_mut().filter(|_| mail.files.is_empty())
                {
                    commit.message += &String::from_utf8_lossy(line);
                }
            }
        }
        mails.push(mail);
        mails.retain(|mail| !mail.files.is_empty());
        if mails.is_empty() && !patch.trim_ascii().is_empty() && !parser.is_in_message {
            return Err(ParseError { line: 1, problem: "expected `diff --git` or `---`" });
        }
        for Commit { message, .. } in mails.iter_mut().filter_map(|mail| mail.commit.as_mut()) {
            *message = header::message(message).into();
        }
        Ok(mails)
    }
}

impl Hunk {
    /// Parses the hunks of one file. `patch` must start at the first `@@` line, without any file header.
    pub fn parse_all(patch: &[u8]) -> Result<Vec<Self>, ParseError> {
        let mut parser = Parser::new(patch);
        let hunks = parser.hunks()?;
        match parser.take(b"") {
            Some(_) => Err(parser.error("expected `@@`")),
            None => Ok(hunks),
        }
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    /// The number of lines consumed so far.
    lines_read: usize,
    /// Whether the parser is in a commit message or an email signature, where lines that look like diff lines
    /// are ordinary text.
    is_in_message: bool,
}

impl<'a> Parser<'a> {
    fn new(patch: &'a [u8]) -> Self {
        Self { rest: patch, lines_read: 0, is_in_message: false }
    }

    fn error(&self, problem: &'static str) -> ParseError {
        ParseError { line: self.lines_read.max(1), problem }
    }

    fn peek(&self, ahead: usize) -> Option<&'a [u8]> {
        split_lines(self.rest).nth(ahead)
    }

    /// Consumes the next line if it starts with `prefix`, and returns the text between the prefix and the
    /// newline.
    fn take(&mut self, prefix: &[u8]) -> Option<&'a [u8]> {
        let line = self.rest.starts_with(prefix).then(|| self.peek(0))??;
        (self.rest, self.lines_read) = (&self.rest[line.len()..], self.lines_read + 1);
        Some(line[prefix.len()..].strip_suffix(b"\n").unwrap_or(&line[prefix.len()..]))
    }

    /// Returns whether the next lines start a file's diff that has no `diff --git` header.
    fn is_at_plain_file(&self) -> bool {
        let mut lines = split_lines(self.rest);
        ["--- ", "+++ ", "@@ "]
            .iter()
            .all(|start| lines.next().is_some_and(|line| line.starts_with(start.as_bytes())))
    }

    /// Consumes a `line` that belongs to no file. Returns an error if skipping the line could lose a change.
    fn skip_line(&mut self, line: &[u8]) -> Result<(), ParseError> {
        self.take(b"");
        let starts =
            |starts: &[&str]| starts.iter().any(|start| line.starts_with(start.as_bytes()));
        self.is_in_message |=
            starts(&["From ", "commit "]) || matches!(line, b"-- \n" | b"-- \r\n" | b"--\n");
        if starts(&["diff --cc ", "diff --combined "]) {
            Err(self.error("a merge's combined diff cannot be reviewed; compare with one parent"))
        } else if starts(&["\x1b["]) {
            Err(self.error("it has colour codes; make it with `--color=never`"))
        } else if starts(&["@@ -"]) {
            Err(self.error("a hunk has no file"))
        } else if mime::announces_encoding(line) {
            Err(self.error(
                "an encoded mail does not start with a `From` line; save the series as an mbox",
            ))
        } else if self.is_in_message {
            Ok(())
        } else if starts(&["Binary files ", "Only in ", "Files "]) {
            Err(self
                .error("a changed file has no hunks; make the patch with git, or with `diff -uN`"))
        } else if starts(&["+", "-", " "]) && !line.trim_ascii().is_empty() {
            Err(self.error("a changed line is outside any hunk"))
        } else {
            Ok(())
        }
    }

    /// Parses a file's diff that starts with `---` and `+++` lines and has no `diff --git` header.
    fn plain_file(&mut self) -> Result<FileDiff, ParseError> {
        let labels = [b"--- ", b"+++ "].map(|sign| self.take(sign).unwrap_or_default());
        let hunks = self.hunks()?;
        let [old, new] =
            header::plain_names(labels).ok_or(self.error("a file's name is unreadable"))?;
        let entry = |name: Option<Vec<u8>>| {
            name.map(|name| self.entry(Some(name), FileMode::Regular)).transpose()
        };
        let sides =
            Sides::new(entry(old)?, entry(new)?).ok_or(self.error("a file is on neither side"))?;
        Ok(FileDiff::new(sides, Content::Text(hunks)))
    }

    /// Parses a file's diff that starts with `diff --git`. Also returns whether the file is a copy.
    fn git_file(&mut self) -> Result<(FileDiff, bool), ParseError> {
        let names = self.take(b"diff --git ").unwrap_or_default();
        self.is_in_message = false;
        let name = header::shared_name(names.strip_suffix(b"\r").unwrap_or(names));
        let [mut old, mut new]: Names = [name.clone(), name];
        let (mut old_mode, mut new_mode) = (Some(FileMode::Regular), Some(FileMode::Regular));
        let (mut blobs, mut binary, mut is_copy) = (&b""[..], false, false);
        while let Some(line) = self.header_line(binary) {
            let after = |prefix: &str| line.strip_prefix(prefix.as_bytes());
            let mode = |digits| {
                FileMode::from_octal(digits).map(Some).ok_or(self.error("unknown file mode"))
            };
            if let Some(digits) = after("old mode ") {
                old_mode = mode(digits)?;
            } else if let Some(digits) = after("new mode ") {
                new_mode = mode(digits)?;
            } else if let Some(digits) = after("new file mode ") {
                (old_mode, new_mode) = (None, mode(digits)?);
            } else if let Some(digits) = after("deleted file mode ") {
                (old_mode, new_mode) = (mode(digits)?, None);
            } else if let Some(name) = after("rename from ").or(after("copy from ")) {
                (old, is_copy) = (
                    header::parse_name(svn::without_revision(name, names)),
                    line.starts_with(b"copy"),
                );
            } else if let Some(name) = after("rename to ").or(after("copy to ")) {
                new = header::parse_name(name);
            } else if let Some(index) = after("index ") {
                blobs = index;
                if let Some(space) = memchr::memchr(b' ', index) {
                    old_mode = mode(&index[space + 1..])?;
                    new_mode = old_mode;
                }
            } else if after("Binary files ").or(after("GIT binary patch")).is_some() {
                binary = true;
            } else if after("--- ").is_some() {
                self.take(b"+++ ").ok_or(self.error("`---` without `+++`"))?;
                if !self.rest.starts_with(b"@@ ") {
                    return Err(self.error("a file's hunks are missing"));
                }
            } else if !binary && after("similarity ").or(after("dissimilarity ")).is_none() {
                return Err(self.error("unknown header"));
            }
        }
        let entry = |name, mode: Option<FileMode>| {
            let entry = self.entry(name, mode.unwrap_or(FileMode::Regular))?;
            Ok(mode.map(|_| entry))
        };
        let sides = Sides::new(entry(old, old_mode)?, entry(new, new_mode)?);
        let sides = sides.ok_or(self.error("a file is on neither side"))?;
        let content = if binary {
            Content::Binary { kind: BinaryKind::Unexamined, identity: Digest::of(blobs) }
        } else {
            let hunks = self.hunks()?;
            if hunks.is_empty() && header::announces_new_content(blobs) {
                return Err(self.error("a file's hunks are missing"));
            }
            Content::Text(hunks)
        };
        Ok((FileDiff::new(sides, content), is_copy))
    }

    fn entry(&self, name: Option<Vec<u8>>, mode: FileMode) -> Result<Entry, ParseError> {
        let path = name.and_then(|name| RepoPath::new(name).ok());
        Ok(Entry::new(path.ok_or(self.error(BAD_NAME))?, mode))
    }

    /// Consumes and returns the next line of a file's header, or returns `None` at the end of the header. A
    /// blank line ends the header, except in a binary patch, which contains blank lines.
    fn header_line(&mut self, is_binary: bool) -> Option<&'a [u8]> {
        let next = self.peek(0)?.trim_ascii_end();
        let ends = ["diff --", "@@ ", "From ", "commit ", "Index: "]
            .iter()
            .any(|start| next.starts_with(start.as_bytes()));
        if ends || next == b"--" || (next.is_empty() && !is_binary) {
            return None;
        }
        self.take(b"").map(|line| line.strip_suffix(b"\r").unwrap_or(line))
    }

    fn hunks(&mut self) -> Result<Vec<Hunk>, ParseError> {
        let mut hunks: Vec<Hunk> = Vec::new();
        while let Some(header) = self.take(b"@@ ") {
            let (old, new) =
                header::ranges(header).ok_or(self.error("a hunk's header is unreadable"))?;
            if hunks.last().is_some_and(|last| old.start < last.old.end || new.start < last.new.end)
            {
                return Err(self.error("hunks overlap"));
            }
            let body = self.body(old.len(), new.len())?;
            hunks.push(Hunk { old, new, body, surroundings: Surroundings::default() });
        }
        self.is_in_message = false;
        hunks.shrink_to_fit();
        Ok(hunks)
    }

    /// Reads the lines of a hunk that has `old` lines on the old side and `new` lines on the new side. The
    /// lines are counted, because file content can look like the next header.
    fn body(&mut self, mut old: usize, mut new: usize) -> Result<Vec<u8>, ParseError> {
        let mut body = Vec::new();
        while old > 0 || new > 0 {
            let line = self.take(b"").ok_or(self.error("a hunk is cut short"))?;
            // An empty context line may lack its leading space. Editors strip the space, and so does git with
            // `diff.suppressBlankEmpty`.
            let line: &[u8] = match line {
                b"" => b" ",
                b"\r" => b" \r",
                line => line,
            };
            let left = match line[0] {
                b' ' => old.checked_sub(1).zip(new.checked_sub(1)),
                b'-' => old.checked_sub(1).zip(Some(new)),
                b'+' => Some(old).zip(new.checked_sub(1)),
                _ => None,
            };
            (old, new) = left.ok_or(self.error("a hunk's lines do not match its header"))?;
            body.extend_from_slice(line);
            body.push(b'\n');
            if self.take(b"\\").is_some() {
                body.extend_from_slice(NO_NEWLINE);
            }
        }
        body.shrink_to_fit();
        Ok(body)
    }
}
