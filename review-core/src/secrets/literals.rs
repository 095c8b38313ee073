//! Searches for any of several literal strings.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// Returns a searcher for `literals`. If several of them match at one position, the first in the list wins.
pub(super) fn searcher<'a>(literals: impl IntoIterator<Item = &'a str>) -> AhoCorasick {
    // The SIMD prefilter does most of the searching, so use the automaton that is quickest to build.
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostFirst)
        .build(literals)
        .expect("a few short literals always build")
}
