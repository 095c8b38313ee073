//! The gate's shared prefix, against a server that bills as Anthropic does.

use std::collections::HashMap;

use review_cli::TokioTimer;
use review_core::{Review, flow::Gate};

use super::*;
use crate::support::server::Received;

/// An entry is of the tools, the schema, the choice of tool and the text up to a breakpoint. It can
/// be read once the response to the request that wrote it has begun.
#[derive(Default)]
struct Bill {
    /// For each entry, the position of the request that wrote it.
    writers: HashMap<String, usize>,
    /// For each request, whether it read the prefix.
    hits: Vec<bool>,
}

impl Bill {
    fn add(&mut self, request: &Received) {
        let (body, position) = (&request.body, self.hits.len());
        let prefix = &body["messages"][0]["content"][0];
        let key =
            ["tools", "output_config", "response_format", "tool_choice"].map(|name| &body[name]);
        let writer = *self.writers.entry(json!([key, prefix]).to_string()).or_insert(position);
        let is_readable = writer < position && !request.unanswered.contains(&writer);
        self.hits.push(prefix["cache_control"].is_object() && is_readable);
    }
}

#[tokio::test]
async fn a_gate_writes_its_prefix_once_and_its_verifiers_and_last_turns_read_it() {
    let through_a_gateway: Api =
        |server| Arc::new(OpenAi::new("claude").unwrap().endpoint(server.url()).unwrap());
    // With one turn, every request is a last one. With two, each role first reads a file.
    for (api, turns) in [(anthropic as Api, 1), (anthropic, 2), (through_a_gateway, 2)] {
        let bill = Arc::new(Mutex::new(Bill::default()));
        let billing = Arc::clone(&bill);
        let server = ModelServer::answering(move |request| {
            billing.lock().unwrap().add(request);
            let coverage = request.coverage_line();
            let say = if turns == 2 && !request.text().contains("unchanged_caller") {
                read_caller()
            } else if coverage.contains("verifier") {
                Say::text(json!({"coverage": coverage, "verdict": "confirmed"}).to_string())
            } else {
                Say::findings(request, Memory::defect())
            };
            say.after(ROOM_TO_OVERLAP)
        });
        let review = Review::new(Memory::small(), TokioTimer::new());
        let outcome =
            review.reviewer(ToolLoop::new(api(&server)).max_turns(turns)).gate(&Gate::new()).await;
        assert_eq!(outcome.unwrap().exit_code(), 1);
        let hits = &bill.lock().unwrap().hits;
        assert!(hits.len() >= 7 * turns && hits[1..].iter().all(|hit| *hit), "{hits:?}");
    }
}

#[tokio::test]
async fn a_model_is_asked_for_its_grounds_before_its_judgement() {
    let server = ModelServer::answering(|request| Say::findings(request, json!([])));
    let review =
        Review::new(Memory::small(), TokioTimer::new()).reviewer(ToolLoop::new(anthropic(&server)));
    review.gate(&Gate::new()).await.unwrap();
    let raw = &server.requests()[0].raw;
    let names = ["summary", "findings", "body", "severity", "blocking", "evidence", "verdict"];
    let places = names.map(|name| raw.find(&format!("\"{name}\":{{")));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
    assert!(!raw.contains("reasoning"));
}
