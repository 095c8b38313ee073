//! `--estimate`.

use crate::app::{Config, Format};
use review_core::{
    Review,
    flow::{Estimate, Gate},
};

use crate::command::{exit::Exit, output};

const VERIFIERS: &str = ", and a verifier for each failing finding";

pub(crate) async fn single(review: &Review, config: &Config) -> Exit {
    let on_top = if config.options.verify == Some(true) { VERIFIERS } else { "" };
    print(&review.estimate().await?, on_top, config)
}

pub(crate) async fn gate(review: &Review, gate: &Gate, config: &Config) -> Exit {
    print(&review.estimate_gate(gate).await?, VERIFIERS, config)
}

pub(crate) async fn round(review: &Review, config: &Config) -> Exit {
    print(&review.estimate().await?, ", and the same again for each further round", config)
}

fn print(estimate: &Estimate, on_top: &str, config: &Config) -> Exit {
    estimate.warnings.iter().for_each(output::warn);
    if config.options.format == Some(Format::Json) {
        return output::json(estimate);
    }
    let Estimate { parts, calls, input_tokens, cacheable_tokens, cost_usd, .. } = estimate;
    let cost = cost_usd.map_or("unknown; set `prices` in the config file".into(), |cost| {
        format!("at least USD {cost:.4}")
    });
    output::print(format!(
        "parts:  {parts}\n\
         calls:  {calls}\n\
         tokens: about {input_tokens} in, of which {cacheable_tokens} can come from a cache\n\
         cost:   {cost}\n\n\
         Nothing was sent. This is each call's first turn, at four bytes a token.\n\
         On top come tool results and answers{on_top}.\n"
    ))
}
