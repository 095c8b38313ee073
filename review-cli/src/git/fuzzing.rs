//! The fuzzers' way into the parsers of this module.

use super::{folder::Folder, past::web_url_of, push, references::ids_under};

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

/// Reads `text` as a list of refs that git printed. Panics if it hides a ref on a later line.
pub fn ref_listing(text: &str) {
    let id = "1".repeat(40);
    let listing = format!("{text}\n{id} refs/remotes/a/b\n");
    assert!(push::ids(listing.as_bytes()).last().is_some_and(|last| last.to_string() == id));
    assert!(
        ids_under("refs/remotes/a/", &listing).last().is_some_and(|last| last.to_string() == id)
    );
}

/// Reads `text` as the URL of `origin`, and as the end of one. Panics if a link to the repository would have a
/// password, or would not be for the web.
pub fn remote_url(text: &str) {
    assert!(
        web_url_of(text)
            .is_none_or(|url| url.starts_with("https://") || url.starts_with("http://"))
    );
    let with_password = |password: &str| web_url_of(&format!("https://ann:{password}@{text}"));
    assert_eq!(with_password("a"), with_password("b"));
}
