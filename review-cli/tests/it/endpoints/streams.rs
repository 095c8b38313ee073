//! Replies as streams of events, whole and broken.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use review_core::flow::{Event, Observer};

use super::*;
use crate::support::{
    clock::{HOUR, skip},
    server::Delivery,
};

/// Counts the pieces of text that have arrived.
struct Pieces(Arc<AtomicUsize>);

impl Observer for Pieces {
    fn observe(&self, event: Event<'_>) {
        self.0.fetch_add(matches!(event, Event::Received("reviewer", 1..)).into(), Relaxed);
    }
}

#[tokio::test]
async fn a_reply_is_read_by_its_content_type_whatever_was_asked_for() {
    for api in APIS {
        for delivery in [Delivery::AsAsked, Delivery::Json] {
            let script =
                [read_caller().and_call("list_files", json!({})), answer(Memory::defect())];
            let (outcome, server) = review(api, script.map(|say| say.delivered(delivery))).await;
            assert_found_defect(&outcome);
            assert_eq!((outcome.usage.total.output_tokens, outcome.warnings), (40, vec![]));
            let request = &server.requests()[1];
            assert!(request.body["stream"] == true && request.text().contains("unchanged_caller"));
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_no_answer_but_its_findings_stand() {
    for api in APIS {
        let dropped = |findings| answer(findings).delivered(Delivery::Dropped);
        assert_found_defect(&review(api, [dropped(json!([])), answer(Memory::defect())]).await.0);
        let (outcome, server) = review(api, [dropped(Memory::defect()), answer(json!([]))]).await;
        assert_found_defect(&outcome);
        assert_eq!(server.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_silent_server_is_asked_again() {
    let stalled = answer(json!([])).delivered(Delivery::Stalled);
    // The first server falls silent in the middle of its reply, and the second before it.
    for (first, pieces_before) in [(stalled, 1), (answer(json!([])).after(HOUR), 0)] {
        let server = ModelServer::start([first, answer(Memory::defect())]);
        let model = Anthropic::new("m").unwrap().endpoint(server.url()).unwrap().idle_timeout(HOUR);
        let (timer, pieces) = (NoPauses::default(), Arc::<AtomicUsize>::default());
        let review = review_core::Review::new(Memory::small(), timer.clone());
        let review = review.reviewer(ToolLoop::new(model)).observer(Pieces(Arc::clone(&pieces)));
        let silence = async {
            let mut hours = 0;
            while !timer.has_paused() {
                if server.requests().len() == 1 && pieces.load(Relaxed) >= pieces_before {
                    // A piece that was still on its way starts the idle timeout again.
                    hours += 1;
                    assert!(hours < 100_000, "the review waits for ever");
                    skip(HOUR).await;
                }
                tokio::task::yield_now().await;
            }
        };
        let mut review = pin!(review.run());
        tokio::select! {
            biased;
            () = silence => assert_found_defect(&review.await.unwrap()),
            outcome = &mut review => panic!("the server was not asked again: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn an_error_in_a_stream_passes_or_lasts_by_its_kind() {
    let event =
        |kind: &str| json!({"type": "error", "error": {"type": kind, "message": "so it goes"}});
    let failed = |code: &str| json!({"type": "response.failed", "response": {"error": {"code": code, "message": "so it goes"}}});
    for (api, passing, lasting) in [
        (anthropic as Api, event("overloaded_error"), event("invalid_request_error")),
        (responses, failed("server_error"), failed("invalid_prompt")),
        (
            openai,
            json!({"error": {"message": "upstream"}}),
            json!({"error": {"code": "402", "message": "so it goes"}}),
        ),
    ] {
        assert_passed(&review(api, [Say::events(&[passing]), answer(json!([]))]).await.0);
        let outcome = review(api, [Say::events(&[lasting]), answer(json!([]))]).await.0;
        assert_blocked(&outcome, Infrastructure, "so it goes");
    }
}

#[tokio::test]
async fn streamed_thinking_is_sent_back_whole() {
    let delta = |delta: Value| json!({"choices": [{"delta": delta}]});
    let detail = |field: &str, text: &str| {
        delta(json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, field: text}]}))
    };
    let call = |id: &str| json!({"id": id, "function": {"name": "list_files", "arguments": "{}"}, "extra_content": {"sig": id}});
    let chat = Say::events(&[
        delta(json!({"reasoning": "h"})),
        delta(json!({"reasoning": "m"})),
        detail("text", "h"),
        detail("text", "m"),
        detail("signature", "signed"),
        delta(json!({"tool_calls": [call("a")]})),
        json!({"choices": [{"delta": {"tool_calls": [call("b")]}, "finish_reason": "stop"}]}),
    ]);
    let sent =
        review(openai, [chat, answer(json!([]))]).await.1.requests()[1].body["messages"][1].clone();
    assert_eq!(sent["reasoning"], "hm");
    assert_eq!(
        sent["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "hm", "signature": "signed"}])
    );
    assert_eq!(sent["tool_calls"][1]["extra_content"]["sig"], "b");

    let delta = |field: &str, text: &str| json!({"type": "content_block_delta", "index": 0, "delta": {field: text}});
    let start = |index: u32, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let call = json!({"type": "tool_use", "id": "t", "name": "list_files", "input": {}});
    let messages = Say::events(&[
        start(0, &json!({"type": "thinking", "thinking": ""})),
        delta("thinking", "h"),
        json!({"type": "ping"}),
        delta("thinking", "m"),
        delta("signature", "signed"),
        start(1, &call),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ]);
    let sent =
        review(anthropic, [messages, answer(json!([]))]).await.1.requests()[1].body["messages"][1]
            .clone();
    assert_eq!(
        sent["content"],
        json!([{"type": "thinking", "thinking": "hm", "signature": "signed"}, call])
    );

    let thought =
        json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"});
    let call =
        json!({"type": "function_call", "call_id": "c", "name": "list_files", "arguments": "{}"});
    let items = Say::events(&[
        json!({"type": "response.completed", "response": {"output": [thought, call]}}),
    ]);
    let body = review(responses, [items, answer(json!([]))]).await.1.requests()[1].body.clone();
    assert_eq!(
        [&body["input"][1], &body["input"][2], &body["store"]],
        [&thought, &call, &json!(false)]
    );
    assert_eq!(body["input"][3]["call_id"], "c");
}

#[tokio::test]
async fn an_observer_hears_of_each_piece() {
    let (server, pieces) = (ModelServer::start([answer(Memory::defect())]), Arc::default());
    let review = review_core::Review::new(Memory::small(), review_cli::TokioTimer::new());
    let review =
        review.reviewer(ToolLoop::new(openai(&server))).observer(Pieces(Arc::clone(&pieces)));
    assert_found_defect(&review.run().await.unwrap());
    assert!(pieces.load(Relaxed) > 20);
}
