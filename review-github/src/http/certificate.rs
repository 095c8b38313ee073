//! Detects errors that were caused by a rejected TLS certificate, and explains how to fix them.

use std::{error::Error, io};

use rustls::CertificateError;

/// Advice on how to trust a certificate. `SSL_CERT_FILE` is read only on Unix systems that are not Apple's.
/// On macOS and Windows, the operating system verifies certificates.
pub(super) const HOW_TO_TRUST: &str = if cfg!(all(unix, not(target_vendor = "apple"))) {
    "To trust it, add the issuer's certificate to the system's trust store, or set SSL_CERT_FILE to a PEM \
     file that holds it. That file replaces the system's list, so it must hold the issuers of your other servers too"
} else {
    "To trust it, add the issuer's certificate to the system's trust store"
};

/// If a rejected certificate caused `error`, returns a description of the problem and how to fix it.
pub(super) fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    let rejection =
        std::iter::successors(Some(error), |&error| source_error(error)).find_map(|error| {
            match error.downcast_ref() {
                Some(rustls::Error::InvalidCertificate(rejection)) => Some(rejection),
                _ => None,
            }
        })?;
    Some(match rejection {
        CertificateError::UnknownIssuer => {
            format!("its issuer is not known to this machine. {HOW_TO_TRUST}")
        }
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYet
        | CertificateError::NotValidYetContext { .. } => {
            format!("{rejection}. Check this machine's clock, or renew the server's certificate")
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!(
                "{rejection}. Use a host name that the certificate lists, or give the server a \
                 certificate with this name as a subject alternative name"
            )
        }
        CertificateError::Revoked => "it was revoked. Give the server a new certificate".into(),
        // `openssl req -x509` creates a CA certificate by default. Rustls has no variant for this error, so
        // match on the debug output.
        CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            format!(
                "it is marked as a certificate authority, which a server's own certificate must not be. \
                 Give the server a certificate with basicConstraints=CA:FALSE, which may be self-signed. {HOW_TO_TRUST}"
            )
        }
        _ => format!("{rejection}. {HOW_TO_TRUST}"),
    })
}

/// Returns the error that caused `error`. For an `io::Error` this uses `get_ref`, because `io::Error::source`
/// skips the wrapped error.
fn source_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}
