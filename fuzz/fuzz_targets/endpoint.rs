//! No reply of an endpoint gives the key back, and a stream that never says so has not finished.
//!
//! The first byte chooses the API, the content type and the status. The rest is the body.

#![no_main]

use http::Response;
use review_cli::endpoint::{Anthropic, Api, OpenAi};
use review_core::{
    reviewer::{Model, Stop},
    testing::chat,
};
use review_fuzz::server::serve;

const ENDPOINT: &str = "https://models.invalid/v1";
const KEY: &str = "dummy-key-0123456789";
const ENDINGS: [&str; 6] =
    ["[DONE]", "finish_reason", "message_delta", "message_stop", "response.", "\\u"];

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, body)) = bytes.split_first() else { return };
    let is_stream = choice & 4 == 0;
    let kind = if is_stream { "text/event-stream" } else { "application/json" };
    let status = [200, 200, 400, 429][usize::from(choice >> 3 & 3)];
    let response = Response::builder().status(status).header("content-type", kind);
    let response = response.body(body.to_vec()).expect("a response");

    let openai = |api| OpenAi::new("m").and_then(|it| it.api(api).api_key(KEY).endpoint(ENDPOINT));
    let model: Box<dyn Model> = match choice & 3 {
        0 => Box::new(
            Anthropic::new("m").and_then(|it| it.api_key(KEY).endpoint(ENDPOINT)).expect("a model"),
        ),
        1 => Box::new(openai(Api::Responses).expect("a model")),
        _ => Box::new(openai(Api::Chat).expect("a model")),
    };
    let (turn, _) = serve([response], model.turn(&chat("Review.")));
    assert!(!format!("{turn:?}").contains(KEY), "{turn:?}");
    if is_stream && turn.is_ok_and(|turn| turn.stop == Stop::Finished) {
        let body = String::from_utf8_lossy(body);
        assert!(ENDINGS.iter().any(|ending| body.contains(ending)));
    }
});
