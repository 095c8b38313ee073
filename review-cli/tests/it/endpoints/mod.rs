//! The three HTTP APIs, through the tool loop, against the scripted server.

mod billing;
mod cache;
mod dialects;
mod streams;

use std::{
    io::{Read as _, Write as _},
    net::TcpListener,
    sync::{Arc, Mutex},
    time::Duration,
};

use review_cli::endpoint::{self, Anthropic, OpenAi, SetupError};
use review_core::{
    Outcome,
    report::BlockerCode::{Infrastructure, InvalidResult, Violation},
    reviewer::{Model, ToolLoop},
};
use serde_json::{Value, json};

use crate::support::{
    clock::NoPauses,
    memory::{Memory, assert_blocked, assert_found_defect, assert_passed},
    server::{ModelServer, Say},
};

const KEY: &str = "dummy/key-0123456789";

/// Holds a response back, so that a request that wrongly does not wait for it can arrive first. A client that
/// does wait passes whatever this is.
const ROOM_TO_OVERLAP: Duration = Duration::from_millis(50);

fn openai(server: &ModelServer) -> Arc<dyn Model> {
    Arc::new(OpenAi::new("m").unwrap().endpoint(server.url()).unwrap().api_key(KEY))
}

fn responses(server: &ModelServer) -> Arc<dyn Model> {
    let model = OpenAi::new("m").unwrap().endpoint(server.url()).unwrap();
    Arc::new(model.api(endpoint::Api::Responses).api_key(KEY))
}

fn anthropic(server: &ModelServer) -> Arc<dyn Model> {
    Arc::new(Anthropic::new("m").unwrap().endpoint(server.url()).unwrap().api_key(KEY))
}

type Api = fn(&ModelServer) -> Arc<dyn Model>;
const APIS: [Api; 3] = [openai, responses, anthropic];

fn answer(findings: Value) -> Say {
    Say::text(json!({"summary": "Read it.", "findings": findings}).to_string())
}

fn read_caller() -> Say {
    Say::call("read_file", json!({"path": "src/caller.rs"}))
}

async fn review(api: Api, script: impl IntoIterator<Item = Say>) -> (Outcome, ModelServer) {
    let server = ModelServer::start(script);
    (Memory::small().review_on(NoPauses::default(), ToolLoop::new(api(&server))).await, server)
}

#[tokio::test]
async fn openai_gets_each_result_under_its_call() {
    let calls = read_caller().and_call("list_files", json!({}));
    let (outcome, server) = review(openai, [calls, answer(Memory::defect())]).await;
    assert_found_defect(&outcome);
    assert!(outcome.reviewer.attested);

    let request = &server.requests()[1];
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
    assert_eq!(
        request.tools(),
        ["find_references", "list_files", "read_file", "read_symbol", "search"]
    );
    let messages = &request.body["messages"];
    assert_eq!(
        messages[1]["tool_calls"][0]["function"]["arguments"],
        r#"{"path":"src/caller.rs"}"#
    );
    assert_eq!(
        [&messages[2]["tool_call_id"], &messages[3]["tool_call_id"]],
        ["call_1_0", "call_1_1"]
    );
    assert!(messages[2]["content"].as_str().unwrap().contains("unchanged_caller"));
}

#[tokio::test]
async fn a_compatible_server_gets_the_schema_only_when_no_tool_may_be_called() {
    let server = ModelServer::start([read_caller(), answer(json!([]))]);
    let model = OpenAi::new("m")
        .unwrap()
        .endpoint(server.url())
        .unwrap()
        .max_output_tokens(900)
        .api_key(" ");
    assert_passed(&Memory::small().review(ToolLoop::new(model).max_turns(2)).await);

    let [exploring, answering] = &server.requests()[..] else { panic!() };
    assert_eq!(
        [&exploring.body["response_format"], &exploring.body["tool_choice"]],
        [&Value::Null; 2]
    );
    assert_eq!(answering.body["tool_choice"], "none");
    assert_eq!(answering.body["response_format"]["json_schema"]["schema"]["type"], "object");
    assert_eq!(
        (&answering.body["max_tokens"], answering.header("authorization")),
        (&json!(900), None)
    );
}

#[tokio::test]
async fn a_loose_tool_call_is_understood() {
    let call = json!({"function": {"name": "read_file", "arguments": {"path": "src/caller.rs"}}});
    let message = json!({"tool_calls": [call], "reasoning_content": "hm"});
    let usage = json!({"prompt_tokens": 9001, "prompt_tokens_details": {"cached_tokens": 700}});
    let loose = Say::raw(
        200,
        json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}),
    );
    let (outcome, server) = review(openai, [loose, answer(json!([])).counting(9100)]).await;
    assert_passed(&outcome);
    assert_eq!(json!(outcome.usage)["cached_tokens"], 700);

    let messages = &server.requests()[1].body["messages"];
    assert_eq!(messages[1]["reasoning_content"], "hm");
    assert_eq!(
        [&messages[1]["tool_calls"][0]["id"], &messages[2]["tool_call_id"]],
        ["call_0_0"; 2]
    );
    assert!(messages[2]["content"].as_str().unwrap().contains("unchanged_caller"));
}

#[tokio::test]
async fn anthropic_caches_the_prompt_and_the_latest_turns() {
    let script = [read_caller(), read_caller(), read_caller(), answer(Memory::defect())];
    let (outcome, server) = review(anthropic, script).await;
    assert_found_defect(&outcome);

    let request = &server.requests()[3];
    assert_eq!(request.path, "/v1/messages");
    assert_eq!(
        [request.header("x-api-key"), request.header("anthropic-version")],
        [Some(KEY), Some("2023-06-01")]
    );
    assert_eq!(request.body["output_config"]["format"]["type"], "json_schema");
    let messages = request.body["messages"].as_array().unwrap();
    let breakpoints =
        messages.iter().map(|message| message.to_string().matches("cache_control").count());
    assert_eq!(breakpoints.collect::<Vec<_>>(), [2, 0, 0, 0, 1, 0, 1]);
    assert_eq!(messages[6]["content"][0]["tool_use_id"], messages[5]["content"][0]["id"]);
}

#[tokio::test]
async fn anthropic_input_is_the_sum_of_three_counts_and_thinking_is_sent_back() {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "signed"});
    let call = json!({"type": "tool_use", "id": "t", "name": "list_files", "input": {}});
    let usage = json!({"input_tokens": 3, "cache_creation_input_tokens": 2000, "cache_read_input_tokens": 7000, "output_tokens": 5});
    let content = json!([thinking, {"type": "text", "text": ""}, call]);
    let first =
        Say::raw(200, json!({"content": content, "stop_reason": "tool_use", "usage": usage}));
    let (outcome, server) = review(anthropic, [first, answer(json!([])).counting(10_000)]).await;
    assert_passed(&outcome);
    let usage = json!(outcome.usage);
    assert_eq!(
        [&usage["input_tokens"], &usage["cached_tokens"], &usage["output_tokens"]],
        [19_003, 7000, 25]
    );
    assert_eq!(server.requests()[1].body["messages"][1]["content"], json!([thinking, call]));
}

#[tokio::test]
async fn an_answer_that_is_cut_off_or_refused_blocks_even_if_it_parses() {
    for api in APIS {
        assert_blocked(
            &review(api, [answer(json!([])).cut_off()]).await.0,
            InvalidResult,
            "cut off",
        );
        assert_blocked(
            &review(api, [answer(json!([])).refused()]).await.0,
            InvalidResult,
            "refused",
        );
    }
    let content = r#"{"summary": "", "findings": []}"#;
    for (choice, words) in [
        (
            json!({"message": {"content": content, "refusal": "No."}, "finish_reason": "stop"}),
            "refused",
        ),
        (json!({"message": {"content": content}, "finish_reason": "abort"}), "cut off"),
    ] {
        assert_blocked(
            &review(openai, [Say::raw(200, json!({"choices": [choice]}))]).await.0,
            InvalidResult,
            words,
        );
    }
}

#[tokio::test]
async fn a_shortened_prompt_blocks() {
    for api in APIS {
        let server = ModelServer::start([answer(json!([])).counting(4096)]);
        let large = Memory::small().adding("big.rs", "let a = b + c;\n".repeat(5000));
        assert_blocked(
            &large.review(ToolLoop::new(api(&server))).await,
            Infrastructure,
            "shortened",
        );
    }
}

#[tokio::test]
async fn asking_for_a_writing_tool_is_a_violation() {
    for api in APIS {
        let (outcome, server) =
            review(api, [Say::call("write_file", json!({})), answer(json!([]))]).await;
        assert_blocked(&outcome, Violation, "write_file");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn passing_faults_are_retried_until_the_deadline() {
    let soon = |say: Say| say.header("retry-after", "0");
    for api in APIS {
        let faults = [
            Say::error(429, "busy"),
            Say::error(529, "busy"),
            Say::raw(200, json!({"error": {"code": 502, "message": "upstream"}})),
            Say::raw(200, ""),
            Say::raw(200, json!({"choices": []})),
        ];
        assert_passed(
            &review(api, faults.map(soon).into_iter().chain([answer(json!([]))])).await.0,
        );

        let server = ModelServer::start([
            soon(Say::error(503, "busy")),
            Say::error(503, "busy").header("retry-after", "61"),
        ]);
        let hurry =
            |settings: &mut review_core::Settings| settings.timeout = Duration::from_secs(60);
        let outcome = Memory::small().review_with(ToolLoop::new(api(&server)), hurry).await;
        assert_blocked(&outcome, Infrastructure, "503");
        assert_eq!((server.requests().len(), outcome.blocker.unwrap().retryable), (2, true));
    }
}

#[tokio::test]
async fn a_stop_that_means_try_again_is_a_passing_fault() {
    let choice = |choice: Value| json!({"choices": [choice]});
    for (api, reply) in [
        (
            openai as Api,
            choice(json!({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"})),
        ),
        (openai, choice(json!({"message": {}, "finish_reason": "error"}))),
        (anthropic, json!({"content": [], "stop_reason": "schema_enforcement_failed"})),
    ] {
        let (outcome, server) = review(api, [Say::raw(200, reply), answer(json!([]))]).await;
        assert_passed(&outcome);
        assert_eq!(server.requests()[0].body, server.requests()[1].body);
    }
}

#[tokio::test]
async fn a_refusal_names_its_category() {
    let refusal =
        json!({"content": [], "stop_reason": "refusal", "stop_details": {"category": "cyber"}});
    assert_blocked(
        &review(anthropic, [Say::raw(200, refusal)]).await.0,
        InvalidResult,
        "refused to answer (cyber)",
    );
}

#[tokio::test]
async fn a_correction_follows_the_models_own_turn_on_every_wire() {
    for api in APIS {
        let (outcome, server) =
            review(api, [Say::text("Looks fine!"), Say::text(""), answer(Memory::defect())]).await;
        assert_found_defect(&outcome);
        let text = server.requests()[2].text();
        let places = ["Looks fine!", "no JSON block", "(nothing)", "it is empty"]
            .map(|part| text.rfind(part));
        assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
    }
}

#[tokio::test]
async fn a_window_that_fills_is_emptied_of_tool_results() {
    for (api, message) in APIS.into_iter().zip([
        "This model's maximum context length is 8192 tokens, with the tools that it does not support",
        "Your input exceeds the context window of this model.",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ]) {
        let (outcome, server) = review(api, [read_caller(), Say::error(400, message), answer(Memory::defect())]).await;
        assert_found_defect(&outcome);
        let last = server.requests()[2].text();
        assert!(last.contains("n / 0") && !last.contains("unchanged_caller") && outcome.coverage.degraded.is_empty());
    }
}

#[tokio::test]
async fn a_tool_that_the_server_ran_itself_is_a_violation() {
    let block = json!({"type": "server_tool_use", "id": "s", "name": "advisor", "input": {}});
    for (api, reply) in [
        (anthropic as Api, json!({"content": [block], "stop_reason": "end_turn"})),
        (responses, json!({"output": [{"type": "computer_call"}]})),
    ] {
        assert_blocked(
            &review(api, [Say::raw(200, reply), answer(json!([]))]).await.0,
            Violation,
            "asked for",
        );
    }
}

#[tokio::test]
async fn a_wait_past_the_deadline_is_reported_and_not_begun() {
    let (outcome, server) =
        review(openai, [Say::error(429, "later").header("retry-after", "86400")]).await;
    assert_eq!((outcome.blocker.unwrap().retry_after, server.requests().len()), (Some(86_400), 1));
}

#[tokio::test]
async fn lasting_failures_are_not_retried_and_say_what_to_check() {
    let no_quota =
        Say::raw(429, json!({"error": {"code": "insufficient_quota", "message": "pay"}}));
    for (say, words) in [
        (Say::error(401, "who?"), "check the API key"),
        (Say::error(404, "no such model"), "model's name"),
        (Say::error(400, "too long: 900 tokens in messages and tools"), "too long"),
        (no_quota, "pay"),
        (Say::raw(200, "<html>a login page</html>"), "check the endpoint"),
        (Say::raw(200, " ".repeat(17 << 20)), "more than 16 MiB"),
    ] {
        let (outcome, server) = review(openai, [say]).await;
        assert_blocked(&outcome, Infrastructure, words);
        assert_eq!((server.requests().len(), outcome.blocker.unwrap().retryable), (1, false));
    }
}

#[tokio::test]
async fn a_server_without_tools_or_schemas_still_reviews_and_the_report_says_so() {
    let server = ModelServer::answering(|request| match &request.body {
        body if !body["tools"].is_null() => Say::error(400, "tiny:latest does not support tools"),
        body if !body["response_format"].is_null() => {
            Say::error(400, "This response_format type is unavailable")
        }
        body if !body["text"].is_null() => Say::error(400, "text.format is not supported"),
        body if !body["output_config"].is_null() => {
            Say::error(400, "output_config: Extra inputs are not permitted")
        }
        _ => answer(Memory::defect()),
    });
    for api in APIS {
        let outcome = Memory::small().review(ToolLoop::new(api(&server))).await;
        assert_found_defect(&outcome);
        assert!(outcome.coverage.degraded.concat().contains("diff alone"));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = ModelServer::start([answer(json!([]))]);
    for (api, path) in APIS.into_iter().zip(["chat/completions", "responses", "messages"]) {
        let moved = Say::raw(307, "").header("location", format!("{}/{path}", elsewhere.url()));
        assert_blocked(&review(api, [moved]).await.0, Infrastructure, "redirects are not followed");
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn an_echoed_key_reaches_no_report() {
    let escaped = KEY.replace('/', "\\/");
    for api in APIS {
        for say in [
            Say::error(401, &format!("bad key {KEY}")),
            Say::raw(400, format!("not JSON: {KEY}")),
            Say::raw(400, format!(r#"{{"detail": ["{escaped}"], "{escaped}": 1}}"#)),
            Say::error(400, &format!("{}{KEY}", "x".repeat(485))),
            Say::raw(200, json!({"choices": KEY, "content": KEY, "output": KEY})),
            Say::text(json!({"summary": KEY, "findings": []}).to_string()),
            Say::call(&format!("bash {KEY}"), json!({})),
            Say::events(&[json!({"type": "error", "code": "invalid_prompt", "message": KEY})]),
        ] {
            let (outcome, server) = review(api, [say]).await;
            let shown = format!("{outcome:?}{:?}", api(&server).profile());
            assert!(!shown.contains(&KEY[..12]) && shown.contains("[API key]"), "{shown}");
        }
    }
}

#[test]
fn debug_shows_no_key() {
    let url = format!("https://example.com/v1?key={KEY}");
    let openai = OpenAi::new("m").unwrap().endpoint(&url).unwrap().api_key(KEY);
    let anthropic = Anthropic::new("m").unwrap().endpoint(&url).unwrap().api_key(KEY);
    assert!(!format!("{openai:?}{anthropic:?}").contains("0123456789"));
}

#[test]
fn endpoints_are_taken_as_people_write_them() {
    let openai = |url| OpenAi::new("m")?.endpoint(url).map(|model| model.profile().configuration);
    for url in ["http://h/v1", "http://h/v1/", " http://h/v1/chat/completions\n"] {
        assert_eq!(openai(url).unwrap(), "http://h/v1/chat/completions");
    }
    for url in ["http://h", "http://h/v1/", "http://h/v1/messages"] {
        assert_eq!(
            Anthropic::new("m").unwrap().endpoint(url).unwrap().profile().configuration,
            "http://h/v1/messages"
        );
    }
    assert_eq!(openai("localhost:11434/v1"), Err(SetupError::NotHttp));
    assert_eq!(openai("https://me:secret@h/v1"), Err(SetupError::CredentialsInUrl));
    assert_eq!(OpenAi::new(" ").unwrap_err(), SetupError::NoModel);
}

#[tokio::test]
async fn requests_past_the_concurrency_limit_wait_their_turn() {
    let server = ModelServer::start([answer(json!([])).after(ROOM_TO_OVERLAP)]);
    let reviewer = Arc::new(ToolLoop::new(
        OpenAi::new("m").unwrap().endpoint(server.url()).unwrap().concurrency(1),
    ));
    let run = || Memory::small().review(Arc::clone(&reviewer));
    <[_; 3]>::from(tokio::join!(run(), run(), run())).iter().for_each(assert_passed);
    assert_eq!(Vec::from_iter(server.requests().iter().map(|it| it.unanswered.len())), [0; 3]);
}

#[tokio::test]
async fn https_never_falls_back_to_plain_text() {
    const TLS_HANDSHAKE: u8 = 22;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    let (sender, first_bytes) = std::sync::mpsc::channel();
    // The server speaks no TLS, and answers as a plain HTTP server would.
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut received = [0; 4096];
            if let Ok(1..) = client.read(&mut received) {
                sender.send(received[0]).unwrap();
                let _ = client.write_all(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
            }
        }
    });
    let model = OpenAi::new("m").unwrap().endpoint(&url).unwrap();
    let outcome = Memory::small().review_on(NoPauses::default(), ToolLoop::new(model)).await;
    assert_blocked(&outcome, Infrastructure, "127.0.0.1");
    let mut first_bytes = Vec::from_iter(first_bytes.try_iter());
    first_bytes.dedup();
    assert_eq!(first_bytes, [TLS_HANDSHAKE]);
}

/// The scripted server is named by the IPv6 form of its address, which is not taken for loopback. So
/// a request that got past the refusal would still stay on this machine.
#[tokio::test]
async fn no_credential_goes_over_plain_http_unless_that_is_allowed() {
    let server = ModelServer::start([answer(json!([]))]);
    let url = server.url().replace("127.0.0.1", "[::ffff:127.0.0.1]");
    let at = |url: &str| OpenAi::new("m").unwrap().endpoint(url).unwrap();
    let with_credentials = [
        at(&url).api_key(KEY),
        at(&url).header("x-key", KEY).unwrap(),
        at(&format!("{url}?key={KEY}")),
    ];
    for model in with_credentials.clone() {
        let outcome = Memory::small().review(ToolLoop::new(model)).await;
        assert_blocked(&outcome, Infrastructure, "would expose its key");
        assert!(!outcome.to_json().contains(KEY) && server.requests().is_empty());
    }
    // A machine without IPv6 cannot connect, so only the absence of the refusal is certain.
    for model in with_credentials.map(OpenAi::allow_http).into_iter().chain([at(&url)]) {
        let outcome = Memory::small().review_on(NoPauses::default(), ToolLoop::new(model)).await;
        assert!(!outcome.to_json().contains("plain HTTP"));
    }
}
