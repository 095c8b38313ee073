//! `review mcp`.

use crate::{
    app::{Config, Error},
    mcp::Server,
};

use crate::command::{args::McpArgs, exit::Exit};

pub(crate) async fn run(args: McpArgs, config: Result<Config, Error>) -> Exit {
    // A client passes an empty argument where its configuration names a variable that is not set.
    let server = with!(Server::new(config),
        repository: args.repository.filter(|folder| !folder.is_empty()),
        base: args.base.filter(|base| !base.is_empty()),
    );
    Ok(server.run().await.map(|()| 0)?)
}
