//! Signatures and events.

use review_github::webhook::{Event, EventKind, is_signed};
use serde_json::json;

#[test]
fn only_the_right_signature_verifies() {
    let (secret, body) = (b"It's a Secret to Everybody", b"Hello, World!");
    let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    assert!(is_signed(secret, signature, body));
    assert!(
        !is_signed(secret, signature, b"Hello, World?") && !is_signed(b"another", signature, body)
    );
    for broken in ["", "sha256=", &signature[7..], &signature[..69], &signature.replace("256", "1")]
    {
        assert!(!is_signed(secret, broken, body), "{broken}");
    }
    let unkeyed = ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b""), body);
    assert!(!is_signed(b"", &format!("sha256={}", hex::encode(unkeyed)), body));
}

#[test]
fn events_say_what_they_mean_for_a_review() {
    let kind = |name, action: &str, subject: &str, body: &str| {
        let mut payload = json!({
            "action": action, "repository": { "full_name": "acme/shop" },
            "comment": { "body": body, "user": { "login": "maintainer" } },
        });
        payload[subject] =
            json!({ "number": 7, "pull_request": (name != "issues").then(|| json!({})) });
        let event = Event::parse(name, payload.to_string().as_bytes()).unwrap()?;
        assert_eq!(event.pull_request.to_string(), "acme/shop#7");
        Some(event.kind)
    };
    let by = || "maintainer".to_owned();
    assert_eq!(
        kind("pull_request_target", "unlabeled", "pull_request", ""),
        Some(EventKind::Changed)
    );
    assert_eq!(kind("pull_request", "closed", "pull_request", ""), Some(EventKind::Other));
    assert_eq!(
        kind("issue_comment", "created", "issue", "/review\r\n"),
        Some(EventKind::Requested { by: by() })
    );
    assert_eq!(kind("issue_comment", "edited", "issue", "/review"), Some(EventKind::Other));
    assert_eq!(kind("issue_comment", "created", "issue", "/reviewed"), Some(EventKind::Other));
    let dismissed =
        kind("pull_request_review_comment", "created", "pull_request", "/review dismiss No.");
    assert_eq!(dismissed, Some(EventKind::Dismissed { by: by() }));
    let asked = kind("issue_comment", "created", "issue", "/review ask Why?");
    assert_eq!(asked, Some(EventKind::Asked { by: by() }));
    assert_eq!(kind("issues", "opened", "issue", ""), None);
    assert!(Event::parse("push", b"{").is_err());
}

#[test]
fn a_mention_counts_in_a_thread_and_nothing_counts_from_a_bot() {
    let kind = |comment| {
        let payload = json!({
            "action": "created", "repository": { "full_name": "acme/shop" },
            "pull_request": { "number": 7 }, "comment": comment,
        });
        let event = Event::parse("pull_request_review_comment", payload.to_string().as_bytes());
        event.unwrap().unwrap().kind
    };
    let mention = json!({ "body": "Why, @us?", "in_reply_to_id": 1, "user": { "login": "a" } });
    assert_eq!(kind(mention), EventKind::Asked { by: "a".into() });
    let body = "<!-- review:v1 e30 -->\n\nUse `@cache`.";
    let own = json!({ "body": body, "in_reply_to_id": 1, "user": { "login": "us" } });
    assert_eq!(kind(own), EventKind::Other);
    let bot = json!({ "body": "/review", "user": { "login": "b", "type": "Bot" } });
    assert_eq!(kind(bot), EventKind::Other);
}
