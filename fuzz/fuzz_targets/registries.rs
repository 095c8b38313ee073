//! Whatever a registry answers, a request has no credential, and goes to that registry or to a domain name over
//! HTTPS. An error names no address.
//!
//! The first byte chooses the ecosystem. A `§` separates a package's name, its version and the responses.

#![no_main]

use std::{net::IpAddr, sync::LazyLock};

use reqwest::Url;
use review_cli::dependencies::fuzzing::download;
use review_core::{
    dependencies::{Checksum, Ecosystem},
    fuzzing,
};
use review_fuzz::{
    choose,
    server::{responses, serve},
    texts,
};

const ECOSYSTEMS: [Ecosystem; 4] =
    [Ecosystem::Cargo, Ecosystem::Npm, Ecosystem::Python, Ecosystem::Go];

static REGISTRY: LazyLock<Url> =
    LazyLock::new(|| "http://registry.invalid/index/".parse().expect("a URL"));

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((&ecosystem, input)) = choose(&ECOSYSTEMS, input) else { return };
    let [name, version, text] = texts(input);
    let checksum = Checksum::Sha256([0; 32]);
    let Some(package) = fuzzing::package(ecosystem, name, version, checksum) else { return };
    // A `$` stands for the checksum, which a fuzzer would not guess.
    let text = text.replace('$', &"0".repeat(64));
    let (result, requests) = serve(responses(&text), download(&REGISTRY, &package));

    assert!(result.err().is_none_or(|error| !error.to_string().contains('/')));
    assert!(requests[0].url.as_str().starts_with(REGISTRY.as_str()), "{requests:?}");
    for request in requests {
        let url = &request.url;
        assert!(request.method == "GET" && request.headers.keys().all(|name| name == "accept"));
        assert_eq!((url.username(), url.password()), ("", None));
        if url.origin() != REGISTRY.origin() {
            let host = url.host_str().expect("a host").trim_matches(['[', ']', '.']);
            assert!(url.scheme() == "https" && host.parse::<IpAddr>().is_err(), "{url}");
            assert_ne!(host.rsplit('.').next(), Some("localhost"));
        }
    }
});
