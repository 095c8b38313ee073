//! GitHub pull requests for `review-core`.
