//! Credentials that were never issued. They are put together at run time, so that no file here
//! holds one.

use review_core::change::Digest;

/// `length` letters and digits that look random, and follow from `seed`.
pub(crate) fn random(seed: &str, length: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let pick = |at| {
        let digits = Digest::of(format!("{seed} {at}")).to_string();
        ALPHABET[usize::from_str_radix(&digits[..4], 16).unwrap() % ALPHABET.len()] as char
    };
    (0..length).map(pick).collect()
}

pub(crate) fn token(seed: &str) -> String {
    format!("ghp_{}", random(seed, 36))
}

/// The base64 of a key: twenty full lines and a short one.
pub(crate) fn key_body(seed: &str) -> Vec<String> {
    (0..=20)
        .map(|line| random(&format!("{seed} {line}"), if line < 20 { 64 } else { 24 }))
        .collect()
}

/// `body` between its labels, with `separator` after each line.
pub(crate) fn pem(body: &[String], separator: &str) -> String {
    let label = |word| format!("-----{word} RSA PRIVATE KEY-----");
    [label("BEGIN"), body.join(separator), label("END"), String::new()].join(separator)
}
