//! The HTTP client for GitHub, the other forges and the model endpoints.
//!
//! This module is public only so that `review-cli` can use it, and is hidden from the documentation.
//!
//! [`Http`] sends a single request. [`Rest`] adds authentication, redirects and retries for a forge's JSON
//! API.

mod certificate;
mod client;
mod error;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod rest;
mod url;

pub use client::{Failure, Http, Response};
pub use error::Error;
pub use rest::{Call, Rest, RestResponse};
pub use url::{
    address, encode_path, encode_segment, is_loopback, is_unencrypted, may_hold_credential,
};
