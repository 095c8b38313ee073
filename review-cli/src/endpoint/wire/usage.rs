//! Reads a turn's token counts and cost from the `usage` object of a response.

use review_core::reviewer::Usage;
use serde_json::Value;

use super::turn::count;

/// Reads the usage from either of OpenAI's APIs. The two APIs differ only in the prefixes of their field
/// names, which `input` and `output` give: for example, `prompt` for `prompt_tokens`, or `input` for
/// `input_tokens`.
pub(super) fn openai(usage: &Value, input: &str, output: &str) -> Usage {
    let input_tokens = count(usage, &format!("/{input}_tokens"));
    let stated_output = count(usage, &format!("/{output}_tokens"));
    let thinking = count(usage, &format!("/{output}_tokens_details/reasoning_tokens"));
    // OpenAI includes thinking in the output count. Gemini and xAI also bill thinking as output, but report
    // it only in the total or in the details.
    let output_tokens = match count(usage, "/total_tokens") {
        total if input_tokens > 0 && total > input_tokens.saturating_add(stated_output) => {
            total - input_tokens
        }
        _ if thinking > stated_output => stated_output.saturating_add(thinking),
        _ => stated_output,
    };
    let mut read = Usage::new(input_tokens, output_tokens);
    read.cached_tokens = count(usage, &format!("/{input}_tokens_details/cached_tokens"));
    read.cache_write_tokens = count(usage, &format!("/{input}_tokens_details/cache_write_tokens"))
        .max(count(usage, "/cache_creation_input_tokens"));
    read.cost_usd = cost(usage);
    read
}

/// Returns the cost in US dollars, if the server reports the complete cost.
///
/// If the user has given OpenRouter their own key for the model's provider (`is_byok`), `cost` is only
/// OpenRouter's fee, and the provider's charge must be added. Otherwise, `cost` already includes that charge.
pub(super) fn cost(usage: &Value) -> Option<f64> {
    let charged = usage["cost"].as_f64();
    if usage["is_byok"] != true {
        return charged;
    }
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64()?;
    Some(upstream + charged.unwrap_or(0.0))
}
