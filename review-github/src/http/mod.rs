//! The HTTP client that GitHub, the other forges and the model endpoints share.
//!
//! [`Http`] makes one exchange. [`Rest`] builds on it to call a forge's JSON API.

mod certificate;
mod client;
mod error;
mod rest;
mod url;

pub use client::{Failure, Http, Response};
pub use error::Error;
pub use rest::{Call, Rest, RestResponse};
pub use url::{
    address, encode_path, encode_segment, is_loopback, is_unencrypted, may_hold_credential,
};
