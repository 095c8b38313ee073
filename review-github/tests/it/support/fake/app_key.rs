//! An RSA key that was made for these tests and guards nothing.

use base64::{Engine as _, engine::general_purpose::STANDARD};

/// PKCS#8 wraps PKCS#1 behind a header of this many bytes.
const WRAPPER_BYTES: usize = 26;

fn pkcs8() -> Vec<u8> {
    hex::decode(include_str!("throwaway-rsa.hex").replace(['\r', '\n'], "")).unwrap()
}

pub(super) fn public_key() -> Vec<u8> {
    ring::rsa::KeyPair::from_pkcs8(&pkcs8()).unwrap().public().as_ref().into()
}

/// The key of App 42 as PEM, in PKCS#1 and in PKCS#8.
pub fn throwaway_keys() -> [String; 2] {
    [("RSA PRIVATE KEY", WRAPPER_BYTES), ("PRIVATE KEY", 0)].map(|(label, start)| {
        let lines: String =
            pkcs8()[start..].chunks(48).map(|chunk| STANDARD.encode(chunk) + "\n").collect();
        format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
    })
}
