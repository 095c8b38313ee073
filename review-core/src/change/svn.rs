//! Reads what `svn diff` adds to the unified format: property changes, and notices of binary files.
//!
//! A property can matter as much as code, since `svn:externals` pulls in other repositories. So the
//! changes to the properties of `NAME` are reviewed as the text of a new file, `NAME.svn-properties`.

use super::{
    BinaryKind, Content, Digest, Entry, FileDiff, FileMode, RepoPath, Side, Sides,
    hunk::split_lines,
};

const PROPERTIES: &[u8] = b"Property changes on:";
const BINARY: &[u8] = b"Cannot display: file marked as a binary type.";
const MADE_EXECUTABLE: &[u8] = b"Added: svn:executable";
const HEADER_LINES: [&str; 5] = ["diff --git ", "old mode ", "new mode ", "--- ", "+++ "];
const PROPERTY_LINES: [&str; 9] =
    ["Added: ", "Deleted: ", "Modified: ", "Name: ", "## ", "+", "-", " ", "\\"];

/// A part of a patch that only Subversion writes.
pub(super) struct Section<'a> {
    /// How many lines of the patch it takes.
    pub(super) lines: usize,
    name: &'a [u8],
    /// The lines that list the changed properties. `None` for the notice of a binary file.
    properties: Option<Vec<&'a [u8]>>,
    /// Whether it has `---` and `+++` lines of its own, which say that the path exists on both sides.
    is_on_both_sides: bool,
}

impl<'a> Section<'a> {
    /// The section that `patch` starts with, if it starts with one.
    pub(super) fn at(patch: &'a [u8]) -> Option<Self> {
        Self::binary(patch).or_else(|| Self::properties(patch))
    }

    fn binary(patch: &'a [u8]) -> Option<Self> {
        let mut lines = split_lines(patch);
        let name = lines.next()?.strip_prefix(b"Index: ")?.trim_ascii_end();
        (lines.next()?.starts_with(b"====") && lines.next()?.starts_with(BINARY)).then_some(Self {
            lines: 3,
            name,
            properties: None,
            is_on_both_sides: true,
        })
    }

    fn properties(patch: &'a [u8]) -> Option<Self> {
        let mut lines = split_lines(patch).peekable();
        // Where only properties change, the file's header has no hunk after it.
        let mut header = Vec::from_iter(
            HEADER_LINES
                .iter()
                .filter_map(|it| lines.next_if(|line| line.starts_with(it.as_bytes()))),
        );
        let is_on_both_sides =
            !header.is_empty() && !header.iter().any(|line| says_absent(line.trim_ascii_end()));
        header.extend(lines.next_if(|line| line.trim_ascii().is_empty()));
        let name = lines.next()?.strip_prefix(PROPERTIES)?.trim_ascii();
        lines.next().filter(|line| line.starts_with(b"____"))?;
        // Every line of a value has a sign before it, so no value can end the list early.
        let is_listed =
            |line: &&[u8]| PROPERTY_LINES.iter().any(|it| line.starts_with(it.as_bytes()));
        let properties = Vec::from_iter(lines.take_while(is_listed));
        // A header that makes a file executable is passed over only if the properties say the same.
        let is_repeated =
            header.first().is_some_and(|line| {
                line.trim_ascii_end() == [b"diff --git a/", name, b" b/", name].concat()
            }) && properties.iter().any(|line| line.trim_ascii_end() == MADE_EXECUTABLE);
        if header.iter().any(|line| line.starts_with(b"new mode 100755")) && !is_repeated {
            return None;
        }
        let lines = header.len() + 2 + properties.len();
        Some(Self { lines, name, properties: Some(properties), is_on_both_sides })
    }

    /// Adds what it changes to the `files` before it. Returns `None` if its name is not a valid path.
    pub(super) fn add_to(self, files: &mut Vec<FileDiff>) -> Option<()> {
        let Some(properties) = &self.properties else {
            let entry = Entry::new(RepoPath::new(self.name).ok()?, FileMode::Regular);
            let content =
                Content::Binary { kind: BinaryKind::Unexamined, identity: Digest::of(self.name) };
            files.push(FileDiff::new(Sides::Changed { old: entry.clone(), new: entry }, content));
            return Some(());
        };
        let has = |wanted: &[u8]| properties.iter().any(|line| line.trim_ascii_end() == wanted);
        // The notice of a binary file does not say that the file is new, but its type is then new too.
        let is_this_binary =
            |file: &mut FileDiff| file.is_binary() && file.path().as_bytes() == self.name;
        if has(b"Added: svn:mime-type")
            && let Some(file) = files.pop_if(is_this_binary)
        {
            files.push(FileDiff::new(Sides::Added(file.entry(Side::New)?.clone()), file.content));
        }
        if has(MADE_EXECUTABLE) {
            self.set_modes(files, FileMode::Regular, FileMode::Executable);
        } else if has(b"Deleted: svn:executable") {
            self.set_modes(files, FileMode::Executable, FileMode::Regular);
        }
        let name = if self.name == b"." { &[] } else { self.name };
        let path = RepoPath::new([name, b".svn-properties"].concat()).ok()?;
        let text = properties.iter().filter(|line| !line.starts_with(b"\\")).copied();
        let sides = Sides::Added(Entry::new(path, FileMode::Regular));
        files.push(FileDiff::between(sides, b"", &Vec::from_iter(text).concat()));
        Some(())
    }

    /// Gives the file these modes, so that one which becomes executable is treated as in a git patch.
    fn set_modes(&self, files: &mut Vec<FileDiff>, old: FileMode, new: FileMode) {
        let Ok(path) = RepoPath::new(self.name) else { return };
        let (sides, content) = match files.pop_if(|file| *file.path() == path) {
            Some(file) => {
                let entry = |side, mode| Some(Entry::new(file.entry(side)?.path.clone(), mode));
                (Sides::new(entry(Side::Old, old), entry(Side::New, new)), file.content)
            }
            None => {
                let entry = |mode| self.is_on_both_sides.then(|| Entry::new(path.clone(), mode));
                (Sides::new(entry(old), entry(new)), Content::Text(Vec::new()))
            }
        };
        files.extend(sides.map(|sides| FileDiff::new(sides, content)));
    }
}

/// Whether the `label` after `---` or `+++` is Subversion's for a side that has no such file.
pub(super) fn says_absent(label: &[u8]) -> bool {
    label.ends_with(b"\t(nonexistent)")
}
