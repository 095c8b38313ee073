//! A pre-push hook is recognized as ours whatever its arguments, and not after someone has added a command. A
//! password in a URL is never written into it. The scheme of a remote's URL decides whether it uses SSH.
//!
//! These parsers belong to the `review` command, which takes long to build. So their files are included here,
//! with the names that they take from the rest of the command.

#![no_main]

mod app {
    pub(crate) struct Config {
        pub(crate) options: Options,
    }

    pub(crate) struct Options {
        pub(crate) record: Option<()>,
    }
}
mod command {
    pub(crate) mod exit {
        pub(crate) const BLOCKED: u8 = 3;
        pub(crate) type Failure = Box<dyn std::error::Error>;
    }
}
mod git {
    use std::path::{Path, PathBuf};

    pub(crate) struct Repository;

    impl Repository {
        pub(crate) fn work_tree(&self) -> Option<&Path> {
            None
        }

        pub(crate) fn hooks_dir(&self) -> std::io::Result<PathBuf> {
            Err(std::io::ErrorKind::NotFound.into())
        }
    }
}
#[expect(dead_code, reason = "most of its functions parse nothing")]
#[path = "../../review-cli/src/command/push/advice.rs"]
mod advice;
#[expect(dead_code, reason = "one of its functions reads files")]
#[path = "../../review-cli/src/command/hook_script.rs"]
mod hook_script;
#[path = "../../review-cli/src/command/init/secrets.rs"]
mod secrets;

use hook_script::{hides_refs_from_lfs, is_generated, lines, script};

// A `§` separates the program and its arguments.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let [program, first, second] = review_fuzz::texts(text);
    let mut arguments = vec![first.to_owned(), second.to_owned()];
    let ours = script(&lines(program, &arguments));
    assert!(is_generated(&ours), "{ours}");
    assert!(!is_generated(&format!("{ours}{program}\nmake test\n")));
    _ = is_generated(&format!("#!/bin/sh\n# Reviews each ref that git is about to push.\n{text}"));
    assert!(hides_refs_from_lfs(&format!("review pre-push -- \"$1\"\n{text}\ngit lfs pre-push")));

    assert!(!advice::is_ssh(text) || text.contains(':'));
    assert!(
        advice::is_ssh(&format!("ssh://{text}")) && !advice::is_ssh(&format!("https://{text}"))
    );

    _ = secrets::reject_secret_arguments(&arguments, true);
    arguments = vec![format!("--command={first} https://ann:pw@models.invalid {second}")];
    assert!(secrets::reject_secret_arguments(&arguments, false).is_err());
});
