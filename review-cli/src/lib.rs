//! The local side of a review.
