//! A parsed diff agrees with its own headers and packet, and a review accounts for each path.

#![no_main]

use review_core::change::{Diff, Hunk, Side};
use review_fuzz::{CLEAN, Fixed, is_sampled, review, sample};

libfuzzer_sys::fuzz_target!(|patch: &[u8]| {
    _ = Hunk::parse_all(patch);
    let Ok(diff) = Diff::parse(patch) else { return };
    let again = Diff::parse(&diff.to_packet()).expect("its own packet");
    assert_eq!(again.files().len(), diff.files().len());
    for (file, again) in diff.files().iter().zip(again.files()) {
        assert_eq!((file.sides(), file.hunks()), (again.sides(), again.hunks()));
        for (hunk, side) in file.hunks().iter().flat_map(|h| [(h, Side::Old), (h, Side::New)]) {
            assert!(hunk.lines().filter_map(|line| line.number(side)).eq(hunk.range(side)));
            assert!(hunk.range(side).all(|line| file.hunk_at(side, line) == Some(hunk)));
        }
    }
    if !is_sampled(patch) {
        return;
    }
    let files = diff.files().len();
    let mut change = sample().change();
    change.diff = diff;
    let coverage = review(Fixed(change), |_| CLEAN.into()).coverage;
    assert_eq!(coverage.reviewed.len() + coverage.omitted.len(), files);
});
