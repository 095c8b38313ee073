//! Recognises a TLS certificate that was rejected, and says what to do about it.

use std::{error::Error, io};

use rustls::CertificateError;

/// Only these systems read `SSL_CERT_FILE`. The others leave verification to the operating system.
pub(super) const HOW_TO_TRUST: &str = if cfg!(all(unix, not(target_vendor = "apple"))) {
    "To trust it, add the issuer's certificate to the system's trust store, or set SSL_CERT_FILE to a PEM \
     file that holds it. That file replaces the system's list, so it must hold the issuers of your other servers too"
} else {
    "To trust it, add the issuer's certificate to the system's trust store"
};

/// Returns the problem and its remedy, if a rejected certificate caused `error`.
pub(super) fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    let rejection =
        std::iter::successors(Some(error), |&error| cause(error)).find_map(|error| match error
            .downcast_ref()
        {
            Some(rustls::Error::InvalidCertificate(rejection)) => Some(rejection),
            _ => None,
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
        // `openssl req -x509` makes such a certificate by default. Rustls has no variant for it.
        CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            format!(
                "it is marked as a certificate authority, which a server's own certificate must not be. \
                 Give the server a certificate with basicConstraints=CA:FALSE, which may be self-signed. {HOW_TO_TRUST}"
            )
        }
        _ => format!("{rejection}. {HOW_TO_TRUST}"),
    })
}

/// The `source` of an `io::Error` skips the error that it wraps, so that one is asked for directly.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}
