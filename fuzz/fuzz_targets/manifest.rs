//! A manifest survives being stored, and verifies only if its identity follows from its content.

#![no_main]

use review_core::workspace::Manifest;

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(manifest) = Manifest::from_json(json) else { return };
    assert_eq!(Manifest::from_json(&manifest.to_json()).expect("its own form"), manifest);

    let rebuilt = Manifest::new(None, manifest.baseline().cloned(), manifest.entries().to_vec());
    let Ok(rebuilt) = rebuilt else { return };
    if manifest.verify(&rebuilt).is_empty() {
        assert_eq!(manifest.snapshot_id(), rebuilt.snapshot_id());
    }
    if let Some((_, rest)) = rebuilt.entries().split_first() {
        let fewer = Manifest::new(None, rebuilt.baseline().cloned(), rest.to_vec())
            .expect("no path is repeated");
        assert_ne!(fewer.snapshot_id(), rebuilt.snapshot_id());
        assert!(!rebuilt.verify(&fewer).is_empty());
    }
});
