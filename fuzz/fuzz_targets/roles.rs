//! The answer of a judge, a grouper, a prover, a verifier or a learner is refused, or keeps its role's limits.

#![no_main]

use std::sync::LazyLock;

use review_core::{
    fuzzing,
    guidance::Skill,
    insight::{
        cases::{Case, Kind},
        learn::Lesson,
    },
};
use review_fuzz::path;

static LESSON: LazyLock<Lesson> = LazyLock::new(|| {
    let id = |digit: &str| digit.repeat(40).parse().expect("an id");
    Lesson::of_miss(&Case::new(Kind::Named, id("1"), Some(id("2"))), vec![path("db/a.py")])
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    fuzzing::judge_answer(text);
    fuzzing::prover_answer(text);
    fuzzing::verifier_answer(text);
    for rule in fuzzing::learnt_rules(text, &LESSON) {
        let skill = Skill::parse(rule.to_skill().as_bytes()).expect("a rule is a skill");
        assert_eq!(skill.text.trim(), rule.text());
        assert!(rule.applies_to_any(&LESSON.paths));
        assert!(rule.skill_path().to_string().starts_with(".review/skills/learned-"));
    }
});
