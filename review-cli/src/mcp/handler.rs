//! Handles Model Context Protocol requests on stdin and stdout.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt as _,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};

use super::{
    Server,
    roots::{self, Roots},
    tools::{self, Call},
};
use crate::app::Error;

impl Server {
    /// Serves requests from stdin, and writes the responses to stdout. Returns when stdin is closed.
    pub async fn run(self) -> Result<(), Error> {
        let started = Handler(self).serve(rmcp::transport::stdio()).await;
        let running = started.map_err(|error| format!("no MCP client began a session: {error}"))?;
        running.waiting().await.map(drop).map_err(|error| error.to_string().into())
    }
}

/// Implements rmcp's handler trait. This is a private wrapper, so that rmcp's types stay out of the public
/// API.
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
        // Cancelling a call does not stop the review that it started, so that the next call can get the
        // result.
        let result = tokio::select! {
            biased;
            () = context.ct.cancelled() => {
                return Err(ErrorData::internal_error("the call was cancelled", None));
            }
            result = self.answer(request, &context) => result,
        };
        let error_result = |error: Error| {
            CallToolResult::error(vec![ContentBlock::text(format!("Nothing ran: {error}"))]).into()
        };
        Ok(result.unwrap_or_else(error_result))
    }
}

impl Handler {
    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Error> {
        let server = &self.0;
        let config = server.config()?;
        let repository = match server.default_repository()? {
            Ok(repository) => repository,
            Err(current_folder_error) => match roots::ask(&request, context).await {
                Roots::Listed(uris) => roots::repository(&uris, &current_folder_error)?,
                Roots::Required(question) => return Ok(CallToolResponse::InputRequired(question)),
            },
        };
        server.require_settings_outside(&repository)?;
        let call = Call { server, config, repository, context };
        Ok(call.answer(&request.name, request.arguments.unwrap_or_default()).await?.into())
    }
}
