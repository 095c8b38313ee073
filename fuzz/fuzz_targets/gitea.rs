//! Whatever Gitea answers, the token stays on its server and out of error messages.

#![no_main]

use review_cli::forge::Kind;

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|input: &str| review_fuzz::forge::on_site(Kind::Gitea, input));
