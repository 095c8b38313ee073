//! Speaks the protocol on stdin and stdout.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt as _,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};

use super::{Server, progress, tools};
use crate::app::Error;

impl Server {
    /// Answers on stdout what comes on stdin, until that closes.
    pub async fn run(self) -> Result<(), Error> {
        let started = Handler(self).serve(rmcp::transport::stdio()).await;
        let running = started.map_err(|error| format!("no MCP client began a session: {error}"))?;
        running.waiting().await.map(drop).map_err(|error| error.to_string().into())
    }
}

/// Keeps rmcp's types out of the API.
struct Handler(Server);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("review", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (observer, reporting) = progress::channel(&context);
        let arguments = request.arguments.unwrap_or_default().into();
        // Dropping the call stops its reviewers.
        let result = tokio::select! {
            biased;
            () = context.ct.cancelled() => Err("it was cancelled".into()),
            never = reporting => match never {},
            result = self.0.call(&request.name, arguments, observer) => result,
        };
        let refusal = |error: Error| {
            CallToolResult::error(vec![ContentBlock::text(format!("Nothing ran: {error}"))])
        };
        Ok(result.unwrap_or_else(refusal).into())
    }
}
