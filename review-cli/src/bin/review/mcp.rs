//! `review mcp`.

use review_cli::{app::Config, mcp::Server, with};

use crate::{args::McpArgs, exit::Exit};

pub(crate) async fn run(args: McpArgs, config: Config) -> Exit {
    Ok(with!(Server::new(config)?, base: args.base).run().await.map(|()| 0)?)
}
