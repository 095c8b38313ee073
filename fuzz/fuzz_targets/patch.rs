//! A patch or a mailed series that fits gives a diff that leads to the same files.

#![no_main]

use review_core::{
    source::Change,
    source::{MAX_FILE_BYTES, Patch, Source as _, Tree},
};
use review_fuzz::{CLEAN, finish, is_sampled, path, review, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(patch) = Patch::parse(bytes) else { return };
    let Change { snapshot, pins, .. } =
        sample().unchanged(path("a"), "a\n").unchanged(path("b"), "a\nb\na").change();
    if let Ok(change) = finish(patch.applied_to(snapshot.clone(), pins.clone()))
        && let Ok(sum) = Patch::parse(change.diff.to_packet())
    {
        let again = finish(sum.applied_to(snapshot, pins)).expect("its own diff fits");
        for file in change.diff.files() {
            let read =
                |it: &Change| finish(it.snapshot.read(Tree::New, file.path(), MAX_FILE_BYTES));
            // A packet does not carry a binary file's content, and shows UTF-16 as UTF-8.
            let Ok(blob) = read(&again) else { continue };
            let expected = read(&change).expect("text").map(|it| it.bytes);
            if !matches!(expected.as_deref(), Some([0xff, 0xfe, ..] | [0xfe, 0xff, ..])) {
                assert_eq!(blob.map(|it| it.bytes), expected);
            }
        }
    }
    if finish(patch.capture()).is_ok() && is_sampled(bytes) {
        review(patch, |_| CLEAN.into());
    }
});
