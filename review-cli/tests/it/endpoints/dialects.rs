//! What differs from server to server.

use review_cli::Effort;

use super::*;
use crate::support::server::Received;

const NEEDS_RESPONSES: &str = "Function tools are not supported here. Use /v1/responses instead.";

fn at(server: &ModelServer, model: &str) -> OpenAi {
    OpenAi::new(model).unwrap().endpoint(server.url()).unwrap()
}

/// Answers 400 with `message` where it `objects`, and else reads a file and finds the defect.
fn objecting(message: &'static str, objects: fn(&Received) -> bool) -> ModelServer {
    ModelServer::answering(move |request| match request.text() {
        _ if objects(request) => Say::error(400, message),
        text if text.contains("unchanged_caller") => answer(Memory::defect()),
        _ => read_caller(),
    })
}

#[test]
fn responses_is_the_default_at_openai_and_azure() {
    for (url, path) in [
        ("https://api.openai.com/v1", "/v1/responses"),
        ("https://eu.api.openai.com/v1", "/v1/responses"),
        ("https://x.openai.azure.com/openai/v1/", "/openai/v1/responses"),
        ("https://x.services.ai.azure.com/openai/v1", "/openai/v1/responses"),
        ("https://x.openai.azure.com/openai/deployments/d?api-version=1", "/d/chat/completions"),
        ("https://api.openai.com/v1/chat/completions", "/v1/chat/completions"),
        ("https://notapi.openai.com/v1", "/v1/chat/completions"),
        ("https://openrouter.ai/api/v1", "/api/v1/chat/completions"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "/openai/chat/completions"),
        ("http://localhost:4000/v1/responses", "/v1/responses"),
    ] {
        let address = OpenAi::new("m").unwrap().endpoint(url).unwrap().profile().configuration;
        assert!(address.ends_with(path), "{address}");
    }
}

#[test]
fn claudes_window_follows_its_version() {
    let window = |name| Anthropic::new(name).unwrap().profile().context_tokens.unwrap();
    assert_eq!(
        ["claude-opus-4-6", "claude-sonnet-5", "us.anthropic.claude-haiku-5-5"].map(window),
        [1_000_000; 3]
    );
    assert_eq!(["claude-haiku-4-5", "claude-opus-4-20250514", "qwen-9"].map(window), [200_000; 3]);
}

#[tokio::test]
async fn a_server_that_wants_another_api_for_tools_never_gets_a_blind_review() {
    let server = objecting(NEEDS_RESPONSES, |request| {
        request.path.ends_with("completions") && !request.tools().is_empty()
    });
    let outcome = Memory::small().review(ToolLoop::new(at(&server, "m"))).await;
    assert_found_defect(&outcome);
    let paths = Vec::from_iter(server.requests().into_iter().map(|request| request.path));
    assert_eq!(paths, ["/v1/chat/completions", "/v1/responses", "/v1/responses"]);

    let pinned = at(&server, "m").api(endpoint::Api::Chat);
    assert_blocked(
        &Memory::small().review(ToolLoop::new(pinned)).await,
        Infrastructure,
        NEEDS_RESPONSES,
    );
    let server = objecting("tools are not supported with reasoning_effort", |request| {
        !request.tools().is_empty()
    });
    assert_blocked(
        &Memory::small().review(ToolLoop::new(at(&server, "m"))).await,
        Infrastructure,
        "reasoning_effort",
    );
}

#[tokio::test]
async fn what_a_server_refuses_is_left_out_from_then_on() {
    type Objects = fn(&Received) -> bool;
    let cases: [(&str, Objects); 5] = [
        ("Use 'max_completion_tokens' instead of 'max_tokens'.", |r| {
            r.body["max_completion_tokens"] != 64_000
        }),
        ("max_tokens: 64000 > 32000, the most for this model", |r| r.body["max_tokens"] != 32_000),
        ("Unknown field: stream_options", |r| !r.body["stream_options"].is_null()),
        ("Streaming is not supported.", |r| r.body["stream"] == true),
        ("cache_control: extra inputs", |r| r.body.to_string().contains("cache_control")),
    ];
    for (message, objects) in cases {
        let server = objecting(message, objects);
        let outcome =
            Memory::small().review(ToolLoop::new(at(&server, "anthropic/claude-x"))).await;
        assert_found_defect(&outcome);
        assert_eq!((server.requests().len(), outcome.coverage.degraded.len()), (3, 0), "{message}");
    }
}

#[tokio::test]
async fn the_operators_own_limit_is_never_lowered_and_giving_way_ends() {
    let server = objecting("max_tokens is too high", |_| true);
    let own = at(&server, "claude").max_output_tokens(64_000);
    assert_blocked(&Memory::small().review(ToolLoop::new(own)).await, Infrastructure, "too high");
    assert_eq!(server.requests().len(), 1);
    assert_blocked(
        &Memory::small().review(ToolLoop::new(at(&server, "claude"))).await,
        Infrastructure,
        "too high",
    );
}

#[tokio::test]
async fn effort_has_its_name_on_each_wire() {
    let server = ModelServer::start([answer(json!([]))]);
    let claude = Anthropic::new("m").unwrap().endpoint(server.url()).unwrap();
    Memory::small().review(ToolLoop::new(claude.effort(Effort::High))).await;
    for api in [endpoint::Api::Chat, endpoint::Api::Responses] {
        Memory::small().review(ToolLoop::new(at(&server, "m").api(api).effort(Effort::High))).await;
    }
    for (request, place) in server.requests().iter().zip([
        "/output_config/effort",
        "/reasoning_effort",
        "/reasoning/effort",
    ]) {
        assert_eq!(request.body.pointer(place), Some(&json!("high")));
    }
    assert_eq!(server.requests()[0].body["max_tokens"], 64_000);
}

#[tokio::test]
async fn azures_older_urls_get_the_key_in_their_own_header() {
    let server = ModelServer::start([answer(json!([]))]);
    let url = server.url().replace("/v1", "/openai/deployments/d?api-version=2024-10-21");
    let model = OpenAi::new("m").unwrap().endpoint(url).unwrap().api_key(KEY);
    assert_passed(&Memory::small().review(ToolLoop::new(model)).await);
    let request = &server.requests()[0];
    assert_eq!([request.header("api-key"), request.header("authorization")], [Some(KEY), None]);
}

#[tokio::test]
async fn a_header_replaces_ours_and_its_value_is_a_secret() {
    let leak = json!({"summary": "It said hush-hush-hush.", "findings": Memory::defect()});
    for say in [Say::error(401, "not hush-hush-hush"), Say::text(leak.to_string())] {
        let server = ModelServer::start([say]);
        let model =
            at(&server, "m").api_key(KEY).header("Authorization", " Token hush-hush-hush").unwrap();
        let model = model.header("x-project", "src/half").unwrap();
        let shown = format!("{model:?}{:?}", model.profile());
        let shown = shown + &Memory::small().review(ToolLoop::new(model)).await.to_json();
        assert_eq!(server.requests()[0].header("authorization"), Some("Token hush-hush-hush"));
        assert!(
            !shown.contains("hush") && shown.contains("[header]") && !shown.contains("[header].rs"),
            "{shown}"
        );
    }
    for (name, value) in [("a b", "c"), ("a", "b\r\nc: d")] {
        assert_eq!(
            OpenAi::new("m").unwrap().header(name, value).unwrap_err(),
            SetupError::BadHeader
        );
    }
}

const GEMINI_REFUSAL: &str =
    "Function calling with a response mime type: 'application/json' is unsupported";

#[tokio::test]
async fn a_refused_last_turn_is_simplified_however_the_refusal_is_worded() {
    let gemini =
        json!([{"error": {"code": 400, "message": GEMINI_REFUSAL, "status": "INVALID_ARGUMENT"}}]);
    for (refusal, field, refusals) in [
        (Say::raw(400, gemini), "response_format", 1),
        (
            Say::error(400, "json mode cannot be combined with tool/function calling"),
            "response_format",
            1,
        ),
        (Say::error(422, "Request contains an invalid argument."), "response_format", 1),
        (Say::error(404, "No endpoints found that support this tool choice"), "tool_choice", 2),
    ] {
        let server = ModelServer::answering(move |request| match request.text() {
            _ if !request.body[field].is_null() && !request.tools().is_empty() => refusal.clone(),
            text if text.contains("unchanged_caller") => answer(Memory::defect()),
            _ => read_caller(),
        });
        let reviewer = ToolLoop::new(at(&server, "m")).max_turns(2);
        let outcome = Memory::small().review(reviewer.clone()).await;
        assert_found_defect(&outcome);
        assert_eq!((server.requests().len(), outcome.coverage.degraded.len()), (2 + refusals, 0));

        // The clone shares what was learnt, so its review meets no refusal.
        assert_found_defect(&Memory::small().review(reviewer).await);
        assert_eq!(server.requests().len(), 4 + refusals);
    }
}

#[tokio::test]
async fn a_last_turn_that_is_refused_in_any_form_blocks_and_teaches_nothing() {
    let server = objecting("It is against the rules.", |r| r.text().contains("unchanged_caller"));
    let reviewer = ToolLoop::new(at(&server, "m")).max_turns(2);
    for requests in [4, 8] {
        let outcome = Memory::small().review(reviewer.clone()).await;
        assert_blocked(&outcome, Infrastructure, "against the rules");
        assert_eq!(server.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_gateway_to_gemini_loses_the_schema_and_keeps_the_tools() {
    let server = objecting(GEMINI_REFUSAL, |request| {
        !request.body["output_config"].is_null() && !request.tools().is_empty()
    });
    let model = Anthropic::new("m").unwrap().endpoint(server.url()).unwrap();
    let outcome = Memory::small().review(ToolLoop::new(model).clone()).await;
    assert_found_defect(&outcome);
    assert!(outcome.coverage.degraded.is_empty());
}

#[tokio::test]
async fn a_clone_is_changed_without_its_original() {
    let server = ModelServer::start([answer(json!([]))]);
    let original = at(&server, "m").api_key(KEY);
    let other = original.clone().api_key("another-key").api(endpoint::Api::Responses);
    for model in [other, original] {
        assert_passed(&Memory::small().review(ToolLoop::new(model)).await);
    }
    let [other, original] = &server.requests()[..] else { panic!() };
    assert_eq!(
        (&*other.path, other.header("authorization")),
        ("/v1/responses", Some("Bearer another-key"))
    );
    assert_eq!(original.path, "/v1/chat/completions");
    assert_eq!(original.header("authorization"), Some(&*format!("Bearer {KEY}")));
}
