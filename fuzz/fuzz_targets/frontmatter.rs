//! A skill is used or dropped whole, reads the same from Windows, and never stops a review.

#![no_main]

use review_core::{fuzzing, guidance::Skill};
use review_fuzz::{is_sampled, path, review, sample, under_the_contract};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let skill = Skill::parse(bytes);
    if let (Ok(skill), Ok(text)) = (&skill, str::from_utf8(bytes)) {
        assert!(text.replace("\r\n", "\n").replace('\r', "\n").ends_with(&skill.text));
        if !text.contains('\r') && text.len() < 4000 {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let windows = Skill::parse(windows.as_bytes()).expect("the same skill");
            assert_eq!((windows.mode, &windows.paths), (skill.mode, &skill.paths));
            assert_eq!(windows.text, skill.text);
        }
    }
    if let Ok(skill) = &skill {
        fuzzing::fitted_text(&skill.text, bytes.len() / 2);
    }
    if !is_sampled(bytes) {
        return;
    }
    let outcome =
        review(sample().trusted(path(".review/skills/review/SKILL.md"), bytes), under_the_contract);
    assert_eq!(outcome.exit_code(), 0);
    assert_eq!(outcome.coverage.missing_guidance.is_some(), skill.is_err());
});
