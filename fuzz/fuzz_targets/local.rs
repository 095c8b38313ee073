//! Reads the input as each of several small things on the local machine: a git tree object, a list of refs, a
//! remote's URL, a CI job's event, the name of a process in the sandbox, a test's output, and the settings of Go,
//! npm and a virtual environment of Python.

#![no_main]

use review_cli::{app, git, sandbox};

const ROOT: &str = "/a/b";
/// This is more than the sandbox keeps of a command's output.
static LONG: [u8; 17 << 10] = [b'x'; 17 << 10];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With short ids, a small input holds many entries.
    [1, 20].into_iter().for_each(|id_bytes| git::fuzzing::tree_object(bytes, id_bytes));
    sandbox::fuzzing::process_name(bytes);
    let text = String::from_utf8_lossy(bytes);
    app::fuzzing::private_packages(&text);
    app::fuzzing::ci_event(&text);
    git::fuzzing::ref_listing(&text);
    git::fuzzing::remote_url(&text);
    sandbox::fuzzing::virtual_environment(&text);

    let (first, second) = bytes.split_at(bytes.len() / 2);
    let whole = sandbox::fuzzing::output(&[first, second], ROOT.as_ref());
    assert!(!whole.is_truncated && (whole.output == text || text.contains(ROOT)));
    assert_eq!(whole.output.matches('\n').count(), text.matches('\n').count());
    if review_fuzz::is_sampled(bytes) {
        // The word that was cut is dropped.
        let cut = sandbox::fuzzing::output(&[&LONG, b" ", bytes], ROOT.as_ref());
        assert!(cut.is_truncated && cut.output.len() <= text.len());
    }
});
