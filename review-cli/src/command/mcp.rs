//! Implements `review mcp`, which starts the Model Context Protocol server.

use crate::{
    app::{Config, Error},
    mcp::Server,
};

use crate::command::{args::McpArgs, exit::Exit};

pub(crate) async fn run(args: McpArgs, config: Result<Config, Error>) -> Exit {
    // Treat an empty argument as absent. An MCP client passes one when its configuration refers to an unset
    // variable.
    let server = with!(Server::new(config),
        repository: args.repository.filter(|folder| !folder.is_empty()),
        base: args.base.filter(|base| !base.is_empty()),
    );
    Ok(server.run().await.map(|()| 0)?)
}
