//! The core decides and does nothing else. `clippy.toml` keeps the standard library's I/O out.

use std::process::Command;

#[test]
fn the_core_depends_on_no_runtime_http_or_git_crate() {
    const FAMILIES: &str = "tokio async-std async-io async-executor smol futures-executor mio socket2 rayon \
        http hyper reqwest ureq curl rustls native-tls gix git2 libgit2 tempfile review-github review-cli";
    let tree = Command::new(env!("CARGO"))
        .args("tree --offline --package review-core --edges normal --prefix none".split(' '))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let listing = String::from_utf8(tree.stdout).unwrap();
    let mut crates: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
    // This is only the line diff, and knows nothing of git.
    crates.retain(|name| *name != "gix-imara-diff");
    assert!(crates.contains(&"serde"), "{}", String::from_utf8_lossy(&tree.stderr));
    for family in FAMILIES.split(' ') {
        let member =
            crates.iter().find(|name| format!("{name}-").starts_with(&format!("{family}-")));
        assert_eq!(member, None);
    }
}
