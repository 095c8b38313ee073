//! The headers that are secrets. They live here and nowhere else.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use review_core::reviewer::ModelError;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::Value;

use super::SetupError;

/// A shorter secret is not masked in an answer: it is a placeholder such as `ollama`, and masking
/// it would garble the text.
const SHORTEST_IN_ANSWERS: usize = 8;
/// A header's shorter value, such as `1`, is not masked even in an error, which it would garble.
const SHORTEST_HEADER: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub(super) key: Option<SecretString>,
    pub(super) bearer: Option<SecretString>,
    headers: Vec<(HeaderName, SecretString)>,
}

/// A blank secret is none.
pub(super) fn secret(text: &str) -> Option<SecretString> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(SecretString::from)
}

impl Credentials {
    pub(super) fn add_header(&mut self, name: &str, value: &str) -> Result<(), SetupError> {
        let name = name.trim().parse().map_err(|_| SetupError::BadHeader)?;
        HeaderValue::from_str(value.trim()).map_err(|_| SetupError::BadHeader)?;
        self.headers.push((name, value.trim().into()));
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.key.is_none() && self.bearer.is_none() && self.headers.is_empty()
    }

    /// Adds them to `headers`, with the key under `key_header`, or else as a bearer. The
    /// operator's own replace any of the same name.
    pub(super) fn sign(
        &self,
        headers: &mut HeaderMap,
        key_header: Option<&'static str>,
    ) -> Result<(), ModelError> {
        let sensitive = |prefix: &str, secret: &SecretString| {
            let mut value = HeaderValue::from_str(&[prefix, secret.expose_secret()].concat())
                .map_err(|_| {
                    ModelError::Rejected(
                        "the API key holds a line break or control character".into(),
                    )
                })?;
            value.set_sensitive(true);
            Ok(value)
        };
        for (secret, name) in [(&self.key, key_header), (&self.bearer, None)] {
            let (name, prefix) = name.map_or(("authorization", "Bearer "), |name| (name, ""));
            if let Some(secret) = secret {
                headers.insert(name, sensitive(prefix, secret)?);
            }
        }
        let mut own = HeaderMap::new();
        for (name, value) in &self.headers {
            own.append(name, sensitive("", value)?);
        }
        headers.extend(own);
        Ok(())
    }

    /// Masks every secret in a server's complaint.
    pub(super) fn mask_error(&self, error: &mut Value) {
        self.keys().for_each(|key| mask(error, key, "[API key]"));
        let values = self.header_values().filter(|value| value.len() >= SHORTEST_HEADER);
        values.for_each(|value| mask(error, value, "[header]"));
    }

    /// Masks them in a model's turn. A header's value that is in the `prompt` is spared: it may be
    /// the project's name, and so part of a path.
    pub(super) fn mask_turn(&self, turn: &mut Value, prompt: [&str; 2]) {
        let is_long = |secret: &&str| secret.len() >= SHORTEST_IN_ANSWERS;
        self.keys().filter(is_long).for_each(|key| mask(turn, key, "[API key]"));
        let is_untold = |value: &&str| !prompt.iter().any(|part| part.contains(value));
        let values = self.header_values().filter(is_long).filter(is_untold);
        values.for_each(|value| mask(turn, value, "[header]"));
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.key.iter().chain(&self.bearer).map(|key| key.expose_secret())
    }

    /// Each whole, and then its long words: the secret may follow `Bearer` or `session=`.
    fn header_values(&self) -> impl Iterator<Item = &str> {
        let values = self.headers.iter().map(|(_, value)| value.expose_secret());
        values.flat_map(|value| {
            let words = value.split([' ', '=', ';', ',', ':', '"']);
            [value].into_iter().chain(words.filter(|word| word.len() >= SHORTEST_IN_ANSWERS))
        })
    }
}

/// Works on decoded, whole strings, so that no JSON escape or split between events hides a secret.
fn mask(value: &mut Value, secret: &str, label: &str) {
    match value {
        Value::String(text) => *text = review_core::text::without_secret(text, secret, label),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secret, label)),
        Value::Object(fields) => {
            fields.retain(|name, _| secret.len() < SHORTEST_IN_ANSWERS || !name.contains(secret));
            fields.values_mut().for_each(|field| mask(field, secret, label));
        }
        _ => {}
    }
}
