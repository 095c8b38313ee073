//! What must hold for every forge, whatever its API answers.

use std::sync::LazyLock;

use review_core::{
    change::CommitId,
    conversation::Inbox,
    insight::{Activity, FalseAlarm, Period, stats::Stats},
    publish::{Access, Accounts, CheckRun, Forge, ForgeError, PublishOptions, PullRequests, plan},
    testing::MemoryForge,
};

use crate::{
    CLEAN, assert_inert_html, assert_quiet, finish, is_sampled, review, sample,
    server::{responses, serve},
};

/// The server that the targets configure.
pub const SITE: &str = "https://forge.invalid";
/// The token that they configure.
pub const TOKEN: &str = "dummy-key-0123456789";
/// Without one of these in a response, nobody has write access. A backslash can spell any of them.
const GRANTS: [&str; 6] = ["admin", "owner", "write", "maintain", "access_level", "\\"];

pub static HEAD: LazyLock<CommitId> = LazyLock::new(|| "9".repeat(40).parse().expect("an id"));
static PERIOD: LazyLock<Period> = LazyLock::new(|| {
    let [start, end] =
        ["2026-01-01T00:00:00Z", "2026-03-01T00:00:00Z"].map(|it| it.parse().expect("a time"));
    Period::since(start).until(end)
});

/// Only a plan has a check run. The status `skipped` makes an adapter look at the server's version.
static SKIPPED: LazyLock<CheckRun> = LazyLock::new(|| {
    let forge = MemoryForge::new();
    forge.push(sample());
    let outcome = review(forge.clone(), |_| CLEAN.into());
    let plan = finish(plan(&forge, &outcome, &PublishOptions::default().check_run("review")));
    let mut check = plan.expect("a plan").check_run.expect("a check run");
    check.conclusion = "skipped";
    check
});

/// Runs `work` against the responses in `text`. The token goes to no other server, and is in no error.
pub fn check(text: &str, work: impl Future<Output = Result<(), String>>) {
    let (result, requests) = serve(responses(text), work);
    for request in requests {
        assert_eq!(request.url.origin().ascii_serialization(), SITE);
    }
    assert!(result.err().is_none_or(|error| !error.contains(TOKEN)));
}

/// Makes the call that the digit `call` chooses. `text` has the responses.
pub async fn call(
    call: u8,
    text: &str,
    forge: &dyn Forge,
    all: &dyn PullRequests,
) -> Result<(), ForgeError> {
    match call {
        b'0' => _ = forge.pull().await?,
        b'1' => _ = forge.branch_tip("main").await?,
        b'2' => _ = forge.issue(3).await?,
        b'3' => {
            let access = forge.access("ann").await?;
            assert!(access == Access::None || GRANTS.iter().any(|word| text.contains(word)));
        }
        b'4' => {
            let others = forge.others(std::slice::from_ref(&HEAD)).await?;
            assert!(others.iter().all(|other| other.name() != forge.name()));
        }
        b'5' => forge.report_check(&HEAD, &SKIPPED).await?,
        b'6' => _ = Inbox::read(forge, Inbox::CAP).await,
        _ => {
            let activity = Activity::read(all, *PERIOD, &Accounts::default()).await?;
            let stats = Stats::of(&activity);
            _ = FalseAlarm::all_in(&activity);
            if is_sampled(text) {
                [stats.to_text(), stats.to_markdown(), stats.to_json()]
                    .iter()
                    .for_each(|it| assert_quiet(it));
                assert_inert_html(&stats.to_html());
            }
        }
    }
    Ok(())
}

/// Runs one input against Gitea or GitLab. Its first byte chooses the call, and the rest has the responses. After
/// an `n`, the rest is the name of a pull request, or the URL of a remote.
#[cfg(feature = "app")]
pub fn on_site(kind: review_cli::forge::Kind, input: &str) {
    use review_cli::forge::{Site, TreeCache};

    let Some((choice, text)) = input.split_at_checked(1) else { return };
    let site = Site::new(kind, SITE).expect("a URL").token(TOKEN);
    let is_plain = |name: &str| name.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let name = if choice == "n" { text } else { "a/b#7" };
    if choice == "n" {
        assert!(site.repository(text).is_none_or(|repository| is_plain(&repository)));
    }
    let Ok(forge) = site.pull_request(name, TreeCache::new("unused")) else { return };
    assert!(is_plain(&forge.name()));
    let all = site.pull_requests("a/b").expect("a repository");
    check(text, async {
        call(choice.as_bytes()[0], text, &*forge, &*all).await.map_err(|it| it.to_string())
    });
}
