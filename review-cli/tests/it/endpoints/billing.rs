//! The tokens and the money that each service reports in its own way.

use review_core::reviewer::Price;

use super::*;
use crate::support::server::Billing;

#[tokio::test]
async fn thinking_is_counted_once_wherever_a_service_reports_it() {
    for thinking in [5, 572] {
        for billing in
            [Billing::OpenAi { thinking }, Billing::Gemini { thinking }, Billing::Xai { thinking }]
        {
            for api in [openai, responses] {
                let (outcome, _) = review(api, [answer(json!([])).billed(billing)]).await;
                assert_eq!(json!(outcome.usage)["output_tokens"], 20 + thinking, "{billing:?}");
            }
        }
    }
}

#[tokio::test]
async fn thinking_that_exceeds_the_output_is_added_where_there_is_no_total() {
    let usage = json!({"prompt_tokens": 9001, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 94}});
    let reply = json!({"choices": [{"message": {"content": "[]"}}], "usage": usage});
    let (outcome, _) = review(openai, [Say::raw(200, reply)]).await;
    assert_eq!(json!(outcome.usage)["output_tokens"], 103);
}

#[tokio::test]
async fn thinking_counts_towards_the_cost_limit() {
    let server = ModelServer::start([answer(json!([])).billed(Billing::Gemini { thinking: 9000 })]);
    let limited = |settings: &mut review_core::Settings| {
        settings.prices.insert("m".into(), Price::new(0.0, 100.0));
        settings.max_cost = Some(0.5);
    };
    let outcome = Memory::small().review_with(ToolLoop::new(openai(&server)), limited).await;
    assert_blocked(&outcome, Infrastructure, "past max_cost");
}

#[tokio::test]
async fn openrouters_upstream_cost_is_added_only_with_ones_own_key() {
    for (upstream, fee, has_own_key, cost) in [
        (Some(0.5), 0.0, true, json!(0.5)),
        (Some(0.5), 0.125, true, json!(0.625)),
        (Some(0.5), 0.0, false, json!(0.5)),
        (None, 0.125, true, Value::Null),
    ] {
        let billing = Billing::OpenRouter { upstream, fee, has_own_key };
        for api in [openai, responses] {
            let (outcome, _) = review(api, [answer(json!([])).billed(billing)]).await;
            assert_eq!(json!(outcome.usage)["cost_usd"], cost, "{billing:?}");
        }
    }
}

#[tokio::test]
async fn a_cost_in_a_messages_stream_is_read_too() {
    let usage = json!({"output_tokens": 9, "cost": 0, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.5}});
    let events = Say::events(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 9001}}}),
        json!({"type": "content_block_delta", "delta": {"text": "[]"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
    ]);
    assert_eq!(json!(review(anthropic, [events]).await.0.usage)["cost_usd"], 0.5);
}
