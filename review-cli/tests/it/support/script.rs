//! Shell scripts that can be executed as soon as they are written.

use std::{fs, path::Path, process::Command};

/// Writes `body` to `path`, and the folders above it.
///
/// A child makes the file: one that this process has open for writing while another test forks
/// cannot be executed.
pub(crate) fn write_script(path: &Path, body: &str) {
    let source = tempfile::NamedTempFile::new().unwrap();
    fs::write(&source, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    assert!(Command::new("install").args([source.path(), path]).status().unwrap().success());
}
