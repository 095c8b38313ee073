//! Parses what `svn diff` adds to the unified format: property changes, and notices about binary files.
//!
//! A property can matter as much as code. For example, `svn:externals` pulls in other repositories. So
//! changes to the properties of `NAME` are reviewed as the text of a new file, `NAME.svn-properties`.

use super::{
    BinaryKind, Content, Digest, Entry, FileDiff, FileMode, RepoPath, Side, Sides,
    hunk::split_lines,
};

/// The start of the line that introduces a file's property changes. The file name follows.
const PROPERTIES: &[u8] = b"Property changes on:";
/// The notice that Subversion writes in place of a binary file's hunks.
const BINARY: &[u8] = b"Cannot display: file marked as a binary type.";
/// The line in a list of property changes that says that the file became executable.
const MADE_EXECUTABLE: &[u8] = b"Added: svn:executable";
/// The prefixes of the lines in a file's header, in order. The first three come only from `svn diff --git`.
const HEADER_PREFIXES: [&str; 5] = ["diff --git ", "old mode ", "new mode ", "--- ", "+++ "];
/// The prefixes that a line in a list of property changes can have. `## ` starts the hunk header of a
/// property's value, and `\` starts the note about a missing final newline.
const PROPERTY_PREFIXES: [&str; 9] =
    ["Added: ", "Deleted: ", "Modified: ", "Name: ", "## ", "+", "-", " ", "\\"];

/// Returns the file name if `patch` starts with an `Index: NAME` entry that has no diff below it. That is how
/// a plain `svn diff` lists a copied, moved or empty new file. The entry takes two lines: the `Index:` line
/// and a row of `=`.
pub(super) fn file_without_content(patch: &[u8]) -> Option<&[u8]> {
    let mut lines = split_lines(patch);
    let name = lines.next()?.strip_prefix(b"Index: ")?.trim_ascii_end();
    lines.next().filter(|line| line.starts_with(b"===="))?;
    let next = lines.find(|line| !line.trim_ascii().is_empty());
    next.is_none_or(|line| line.starts_with(b"Index: ")).then_some(name)
}

/// Removes the revision that Subversion appends to the source of a copy, as in `old.py@12`. `header` is the
/// text after `diff --git `, which has the same name without a revision.
pub(super) fn without_revision<'a>(source: &'a [u8], header: &[u8]) -> &'a [u8] {
    let name = &source[..memchr::memrchr(b'@', source).unwrap_or(source.len())];
    if header.starts_with(&[b"a/", name, b" b/"].concat()) { name } else { source }
}

/// A part of a patch that only Subversion writes: a list of property changes, or a notice about a binary
/// file.
pub(super) struct Section<'a> {
    /// The number of lines that the section occupies in the patch.
    pub(super) lines: usize,
    name: &'a [u8],
    /// The lines that list the changed properties, or `None` if the section is a notice about a binary file.
    properties: Option<Vec<&'a [u8]>>,
    /// Whether the path is known to exist on both sides. For a property change, this comes from the section's
    /// own `---` and `+++` lines.
    is_on_both_sides: bool,
}

impl<'a> Section<'a> {
    /// Parses the section at the start of `patch`. Returns `None` if `patch` does not start with such a
    /// section.
    pub(super) fn at(patch: &'a [u8]) -> Option<Self> {
        Self::binary(patch).or_else(|| Self::properties(patch))
    }

    /// Parses a notice about a binary file at the start of `patch`.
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

    /// Parses a list of property changes at the start of `patch`.
    fn properties(patch: &'a [u8]) -> Option<Self> {
        let mut lines = split_lines(patch).peekable();
        // If only properties changed, the section starts with a file header that has no hunks.
        let mut header = Vec::from_iter(
            HEADER_PREFIXES
                .iter()
                .filter_map(|it| lines.next_if(|line| line.starts_with(it.as_bytes()))),
        );
        let is_on_both_sides =
            !header.is_empty() && !header.iter().any(|line| says_absent(line.trim_ascii_end()));
        header.extend(lines.next_if(|line| line.trim_ascii().is_empty()));
        let name = lines.next()?.strip_prefix(PROPERTIES)?.trim_ascii();
        lines.next().filter(|line| line.starts_with(b"____"))?;
        // Every line of a property's value starts with `+`, `-` or a space, so a value cannot end the list
        // early.
        let is_listed =
            |line: &&[u8]| PROPERTY_PREFIXES.iter().any(|it| line.starts_with(it.as_bytes()));
        let properties = Vec::from_iter(lines.take_while(is_listed));
        // The header lines are skipped with the section. If they make the file executable, that mode change
        // would be lost unless the properties also add `svn:executable`. So without that property, return
        // `None` and let the main parser read the header.
        let is_also_in_properties =
            header.first().is_some_and(|line| {
                line.trim_ascii_end() == [b"diff --git a/", name, b" b/", name].concat()
            }) && properties.iter().any(|line| line.trim_ascii_end() == MADE_EXECUTABLE);
        if header.iter().any(|line| line.starts_with(b"new mode 100755")) && !is_also_in_properties
        {
            return None;
        }
        let lines = header.len() + 2 + properties.len();
        Some(Self { lines, name, properties: Some(properties), is_on_both_sides })
    }

    /// Adds this section's changes to `files`, which are the files parsed so far. Returns `None` if the
    /// section's file name is not a valid path.
    pub(super) fn add_to(self, files: &mut Vec<FileDiff>) -> Option<()> {
        let Some(properties) = &self.properties else {
            let entry = Entry::new(RepoPath::new(self.name).ok()?, FileMode::Regular);
            let content =
                Content::Binary { kind: BinaryKind::Unexamined, identity: Digest::of(self.name) };
            files.push(FileDiff::new(Sides::Changed { old: entry.clone(), new: entry }, content));
            return Some(());
        };
        let has = |wanted: &[u8]| properties.iter().any(|line| line.trim_ascii_end() == wanted);
        // A binary-file notice does not say whether the file is new. If the `svn:mime-type` property was just
        // added, the file is taken to be new.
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

    /// Sets the file's old and new mode, so that a file that becomes executable is treated as in a git patch.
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

/// Returns whether the `label` after `---` or `+++` has Subversion's mark for a file that does not exist.
pub(super) fn says_absent(label: &[u8]) -> bool {
    label.ends_with(b"\t(nonexistent)")
}
