//! Whatever GitHub answers, the token stays on its server and out of error messages.
//!
//! The first byte chooses the call. The rest has the responses.

#![no_main]

use std::{error::Error, sync::LazyLock};

use reqwest::Url;
use review_core::{
    ledger::Position,
    publish::{Forge as _, Pull},
};
use review_fuzz::forge::{self, HEAD, SITE, TOKEN};
use review_github::{Auth, GitHub, PullRequestId};

static GITHUB: LazyLock<GitHub> = LazyLock::new(|| {
    GitHub::builder(Auth::token(TOKEN)).api_url(format!("{SITE}/api/v3")).build().expect("a client")
});

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((choice, text)) = input.split_at_checked(1) else { return };
    forge::check(text, async {
        call(choice.as_bytes()[0], text).await.map_err(|it| it.to_string())
    });
});

async fn call(choice: u8, text: &str) -> Result<(), Box<dyn Error>> {
    let id: PullRequestId = "a/b#7".parse().expect("a name");
    let (all, pull_request) = (GITHUB.pull_requests(id.repository()), GITHUB.pull_request(id));
    match choice {
        b'c' => {
            let pull = Pull::new(Position::new(HEAD.clone(), "main"));
            let change = pull_request.code(&pull, &HEAD).await?;
            let history = change.snapshot.as_version_control().expect("a pull request has commits");
            for commit in &change.commits {
                history.commit_diff(&commit.id).await?;
            }
        }
        b'r' => {
            let url = Url::parse(&pull_request.remote().await?.url).expect("a URL");
            assert_eq!((url.scheme(), url.host_str()), ("https", Some("forge.invalid")));
        }
        _ => forge::call(choice, text, &pull_request, &all).await?,
    }
    Ok(())
}
