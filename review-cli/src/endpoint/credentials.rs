//! Stores the API key and the secret headers. Adds them to requests, and masks them in responses.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use review_core::reviewer::ModelError;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::Value;

use super::SetupError;

/// A secret that is shorter than this is not masked in a model's answer. It is probably a placeholder such as
/// `ollama`, and masking it would garble the text.
const MIN_MASKED_LENGTH_IN_ANSWERS: usize = 8;
/// A header value that is shorter than this, such as `1`, is not masked even in errors, because masking it
/// would garble the text.
const MIN_MASKED_HEADER_LENGTH: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub(super) key: Option<SecretString>,
    pub(super) bearer: Option<SecretString>,
    headers: Vec<(HeaderName, SecretString)>,
}

/// Wraps `text` as a secret. Returns `None` if `text` is blank.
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

    /// Adds the credentials to `headers`. The key is sent in the header that `key_header` names, or as a
    /// bearer token if `key_header` is `None`. The operator's custom headers replace existing headers of the
    /// same name.
    pub(super) fn add_to_headers(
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
        let mut custom = HeaderMap::new();
        for (name, value) in &self.headers {
            custom.append(name, sensitive("", value)?);
        }
        headers.extend(custom);
        Ok(())
    }

    /// Masks the secrets in an error that the server sent.
    pub(super) fn mask_error(&self, error: &mut Value) {
        self.keys().for_each(|key| mask(error, key, "[API key]"));
        let values = self.header_values().filter(|value| value.len() >= MIN_MASKED_HEADER_LENGTH);
        values.for_each(|value| mask(error, value, "[header]"));
    }

    /// Masks the secrets in a model's response. A custom header's value is not masked if it also occurs in
    /// `prompt`. Such a value may be just the project's name, and masking it would corrupt file paths in the
    /// answer.
    pub(super) fn mask_turn(&self, turn: &mut Value, prompt: [&str; 2]) {
        let is_long = |secret: &&str| secret.len() >= MIN_MASKED_LENGTH_IN_ANSWERS;
        self.keys().filter(is_long).for_each(|key| mask(turn, key, "[API key]"));
        let is_not_in_prompt = |value: &&str| !prompt.iter().any(|part| part.contains(value));
        let values = self.header_values().filter(is_long).filter(is_not_in_prompt);
        values.for_each(|value| mask(turn, value, "[header]"));
    }

    /// Returns the API key and the bearer token, where they are set.
    fn keys(&self) -> impl Iterator<Item = &str> {
        self.key.iter().chain(&self.bearer).map(|key| key.expose_secret())
    }

    /// Returns each header's complete value, followed by the long words in that value. The secret may be only
    /// one word, for example after `Bearer` or `session=`.
    fn header_values(&self) -> impl Iterator<Item = &str> {
        let values = self.headers.iter().map(|(_, value)| value.expose_secret());
        values.flat_map(|value| {
            let words = value.split([' ', '=', ';', ',', ':', '"']);
            [value]
                .into_iter()
                .chain(words.filter(|word| word.len() >= MIN_MASKED_LENGTH_IN_ANSWERS))
        })
    }
}

/// Replaces `secret` with `label` in every string of `value`, and removes fields whose name contains the
/// secret.
///
/// This works on decoded, fully assembled strings, so that a secret is found even if it was JSON-escaped or
/// split between stream events.
fn mask(value: &mut Value, secret: &str, label: &str) {
    match value {
        Value::String(text) => *text = review_core::text::without_secret(text, secret, label),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secret, label)),
        Value::Object(fields) => {
            fields.retain(|name, _| {
                secret.len() < MIN_MASKED_LENGTH_IN_ANSWERS || !name.contains(secret)
            });
            fields.values_mut().for_each(|field| mask(field, secret, label));
        }
        _ => {}
    }
}
