//! What is particular to the forge in memory.

use review_core::{
    Review,
    change::{CommitId, Pins},
    ledger::PullState,
    publish::{Forge as _, PublishOptions, publish},
    source::{Memory, Source as _, SourceError, Tree},
    testing::{Clock, MemoryForge},
};

fn edit(old: &str, new: &str) -> Memory {
    Memory::new().edited("a.py".parse().unwrap(), old, new)
}

/// The old side of `a.py` between the commits of an earlier capture.
async fn old_side(forge: &MemoryForge, earlier: &Pins) -> Result<Vec<u8>, SourceError> {
    let [merge_base, head]: [&CommitId; 2] =
        [&earlier.merge_base, &earlier.head].map(|id| id.as_ref().unwrap());
    let files = forge
        .capture()
        .await
        .unwrap()
        .snapshot
        .version_control()
        .at_revision(merge_base, head)
        .unwrap();
    Ok(files.read(Tree::Old, &"a.py".parse().unwrap(), 99).await?.unwrap().bytes)
}

#[tokio::test]
async fn each_pair_of_commits_keeps_its_files_until_one_is_forgotten() {
    let forge = MemoryForge::new();
    let head = forge.push(edit("main\n", "head\n"));
    let before = forge.capture().await.unwrap();
    forge.retarget("release", edit("release\n", "head\n"));
    let after = forge.capture().await.unwrap();
    assert_eq!(
        (&after.pins.head, after.base_name.as_deref()),
        (&before.pins.head, Some("release"))
    );
    assert_eq!(forge.drift(&before).await.unwrap()[0].subject, "base");
    assert_eq!(old_side(&forge, &before.pins).await.unwrap(), b"main\n");
    assert_eq!(old_side(&forge, &after.pins).await.unwrap(), b"release\n");

    forge.push(edit("release\n", "later\n"));
    forge.forget(&head);
    assert!(matches!(old_side(&forge, &after.pins).await, Err(SourceError::Unavailable(_))));
}

#[tokio::test]
async fn a_second_pull_request_shares_checks_and_nothing_that_is_its_own() {
    let first = MemoryForge::new();
    first.push(edit("", "x = 1\n"));
    let second = first.open_another();
    let outcome = Review::new(first.clone(), Clock::new()).run().await.unwrap();
    publish(&first, &Clock::new(), &outcome, &PublishOptions::default().check_run("review"))
        .await
        .unwrap();
    assert_eq!((first.reviews().len(), second.reviews().len(), second.checks().len()), (1, 0, 1));

    second.add_label("later");
    second.set_state(PullState::Draft);
    let (ready, draft) = (first.capture().await.unwrap(), second.capture().await.unwrap());
    assert_eq!((ready.labels.len(), ready.skip), (0, None));
    assert_eq!(
        (&*draft.labels[0], draft.skip.as_deref()),
        ("later", Some("the pull request is a draft"))
    );
    assert_ne!(second.push(edit("", "x = 2\n")), first.position().await.unwrap().head);
}
