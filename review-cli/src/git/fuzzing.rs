//! The fuzzers' way into the parsers of this module.

use super::folder::Folder;

/// Parses `data` as a tree object, and panics if a lookup disagrees with the list of entries.
pub fn tree_object(data: &[u8], id_bytes: usize) {
    let Some(folder) = Folder::parse(data.into(), id_bytes) else { return };
    for child in folder.children() {
        assert!(!child.name.contains(&b'/') && !child.name.contains(&0));
        assert!(folder.has(child.name));
        assert!(folder.find(child.name, child.mode.is_none()) == Some(child));
    }
    assert_eq!(folder.has(b"a"), folder.children().any(|child| child.name == b"a"));
}
