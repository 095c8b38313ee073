//! Servers whose TLS certificate this machine does not trust.

use serde_json::json;

use super::competent;
use crate::{
    binary::{Ran, change},
    support::server::{
        ModelServer,
        tls::{Certificate, TlsServer},
    },
};

fn flags(tls: &TlsServer) -> String {
    format!("--reviewer openai --model m --endpoint {} --format json", tls.url)
}

#[test]
fn an_untrusted_model_server_fails_at_once_and_the_remedy_works() {
    let repo = change();
    for certificate in [Certificate::FromPrivateAuthority, Certificate::SelfSigned] {
        let server = ModelServer::answering(competent);
        let tls = TlsServer::start(&server.url(), certificate);
        let ran = repo.review(&flags(&tls)).exits(3).says("set SSL_CERT_FILE");
        assert_eq!(ran.json()["blocker"]["retryable"], json!(false));
        assert!(tls.connections() <= 1 && server.requests().is_empty());

        Ran::of(repo.binary(&flags(&tls)).env("SSL_CERT_FILE", &tls.issuer)).exits(1);
    }
}

#[test]
fn a_certificate_that_trust_cannot_mend_gets_its_own_remedy() {
    let (repo, server) = (change(), ModelServer::answering(competent));
    for (certificate, remedy) in [
        (Certificate::ForAnotherName, "Use a host name that the certificate lists"),
        (Certificate::SelfSignedAuthority, "CA:FALSE"),
    ] {
        let tls = TlsServer::start(&server.url(), certificate);
        Ran::of(repo.binary(&flags(&tls)).env("SSL_CERT_FILE", &tls.issuer)).exits(3).says(remedy);
        assert_eq!((tls.connections(), server.requests().len()), (1, 0));
    }
}

#[test]
fn a_machine_without_any_trusted_issuer_is_told_how_to_add_one() {
    let (repo, server) = (change(), ModelServer::answering(competent));
    let tls = TlsServer::start(&server.url(), Certificate::FromPrivateAuthority);
    let mut review = repo.binary(&flags(&tls));
    Ran::of(review.env("SSL_CERT_FILE", repo.outside("absent.pem")))
        .exits(3)
        .says("set SSL_CERT_FILE");
}

/// The server behind the certificate has no pull request, so its 404 shows that TLS worked.
#[test]
fn an_untrusted_forge_fails_at_once_and_the_remedy_works() {
    let (repo, server) = (change(), ModelServer::answering(competent));
    for forge in ["github", "gitlab", "gitea"] {
        let tls = TlsServer::start(&server.url(), Certificate::FromPrivateAuthority);
        let line =
            format!("pr acme/shop#7 --reviewer checks --forge {forge} --forge-api {}", tls.url);
        let ran = repo.review(&line).says("set SSL_CERT_FILE");
        assert!(ran.code >= 2 && tls.connections() <= 1, "{forge}: {}", tls.connections());

        Ran::of(repo.binary(&line).env("SSL_CERT_FILE", &tls.issuer)).refused("does not exist");
    }
}
