//! The fuzzers' way into the parsers of this module.

use std::path::Path;

use review_core::proof::{Exit, RunOutput};

use super::{
    launcher::STARTED,
    run::Tail,
    toolchains::python_home,
    usage::{number_in_status, parent_in_stat},
};

/// Returns what is kept of the `chunks` that a command printed in the folder `root`.
pub fn output(chunks: &[&[u8]], root: &Path) -> RunOutput {
    let mut tail = Tail::default();
    tail.push(STARTED.as_bytes());
    chunks.iter().for_each(|chunk| tail.push(chunk));
    assert!(tail.has_started());
    tail.into_output(Exit::Code(1), root)
}

/// Panics if a process could forge its parent or its number of threads by calling itself `name`.
pub fn process_name(name: &[u8]) {
    assert_eq!(parent_in_stat(&[b"9 (", name, b") S 7 9 9 0\n"].concat()), Some(7));
    // In this file, the kernel escapes a line break in the name.
    let name = String::from_utf8_lossy(name).replace('\n', "\\n");
    assert_eq!(number_in_status(&format!("Name:\t{name}\nThreads:\t7\n"), "Threads:"), 7);
}

/// Reads `text` as the start of a `pyvenv.cfg`. Panics if another setting hides the interpreter's folder.
pub fn virtual_environment(text: &str) {
    let settings = format!("{text}\nhome = /a\n");
    assert!(
        python_home(&settings).is_some_and(|home| home == Path::new("/a") || text.contains("home"))
    );
}
