//! Exporting and searching, as a reviewer causes them.

use std::path::Path;

use review_cli::{
    TokioTimer,
    git::{GitSource, Repository},
    process::Export,
};
use review_core::{
    Review, async_trait,
    reviewer::{Chat, Model, ModelError, Profile, ToolCall, ToolLoop, Turn},
    source::Source,
};

use crate::{Result, repository};

/// Searches once, prints the result, and finds nothing wrong.
struct Searcher(String);

#[async_trait]
impl Model for Searcher {
    fn profile(&self) -> Profile {
        Profile::new("scripted")
    }

    async fn turn(&self, chat: &Chat) -> std::result::Result<Turn, ModelError> {
        let Some(exchange) = chat.exchanges.first() else {
            return Ok(Turn::calling(vec![ToolCall::new(
                "1",
                "search",
                format!("{{\"pattern\": {:?}}}", self.0),
            )]));
        };
        println!("{}", exchange.results.concat());
        Ok(Turn::new("REVIEW_SUMMARY_BEGIN\nFine.\nREVIEW_SUMMARY_END\n```json\n[]\n```\n"))
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn search(pattern: &str) -> Result {
    Review::new(source()?, TokioTimer::new())
        .reviewer(ToolLoop::new(Searcher(pattern.into())))
        .run()
        .await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn export(to: &Path) -> Result {
    let change = source()?.capture().await?;
    let export = Export::write(&*change.snapshot, &change.diff, to).await?;
    if export.omitted().is_empty()
        && repository::changed_paths(1000).iter().all(|path| export.tree().join(path).exists())
    {
        println!("complete");
    }
    // Removal is timed on neither side.
    std::mem::forget(export);
    Ok(())
}

fn source() -> Result<GitSource> {
    Ok(Repository::open(".")?.commits().base("main").head(repository::branch(5)).quiet())
}
