//! Lets the targets in `fuzz/` call private parsers, which is many times faster than reaching them through a
//! review. Each function that returns nothing parses its input, and panics if the result breaks a rule.

use std::{borrow::Cow, fmt::Debug};

use serde::{Serialize, de::DeserializeOwned};

pub use crate::{
    checks::fuzzing::streamed_file,
    dependencies::fuzzing::{package, pinned_packages},
    finding::fuzzing::suggestion,
    flow::selection::fuzzing::selected_diff,
    guidance::fuzzing::{convention, fitted_text},
    ledger::quotes::quoted_line,
    prompt::fuzzing::related_code,
    proof::fuzzing::test_output,
    publish::issues::fuzzing::closed_issues,
    resolve::fuzzing::source_file,
    reviewer::tool_loop::fuzzing::tool_result,
};
use crate::{
    checks::{BuiltIn, Check},
    encoding,
    finding::Verification,
    insight::learn::{Lesson, Rule},
    ledger::{
        Comment, History, Target,
        marker::{self, FindingTag, ReplyMarker, ReviewRecord},
    },
    prompt::AnswerKind,
    reviewer::{
        AnswerFormat, CauseAnswer, Groups, JsonAnswer as _, JudgementAnswer, Proposal,
        ProverAnswer, RulesAnswer, Verdicts,
    },
    secrets::{self, Masking},
};

/// Returns the built-in checks.
pub fn built_in_checks() -> impl Check {
    BuiltIn
}

/// Reads `text` as the answer of a judge and of a grouper.
pub fn judge_answer(text: &str) {
    if let Ok(answer) = JudgementAnswer::parse(text, 2) {
        assert!(answer.matches.iter().all(|number| matches!(number, 1 | 2)));
    }
    _ = CauseAnswer::parse(text, 0);
    _ = Groups::parse(text);
}

/// Returns the valid rules that `text` proposes for `lesson`.
pub fn learnt_rules(text: &str, lesson: &Lesson) -> Vec<Rule> {
    let rules = RulesAnswer::parse(text, 1).map(|answer| answer.rules).unwrap_or_default();
    assert!(rules.iter().flat_map(|rule| &rule.lessons).all(|number| *number == 1));
    rules.into_iter().flat_map(|it| Rule::new(&it.rule, it.paths, &[lesson])).collect()
}

/// Reads `text` as the answer of a prover.
pub fn prover_answer(text: &str) {
    let Ok(answer) = ProverAnswer::parse(text) else { return };
    if let Proposal::Test(test) = &answer.proposal {
        crate::proof::fuzzing::assert_safe(test);
    }
    // A checkpoint stores the answer with an obstacle written into it, and reads it again later.
    let Ok(stored) = ProverAnswer::with_obstacle(text, "No turns.") else { return };
    let again = ProverAnswer::parse(&stored).expect("a stored answer can be read");
    assert_eq!(again.obstacle.as_deref(), Some("No turns."));
    assert_eq!(std::mem::discriminant(&again.proposal), std::mem::discriminant(&answer.proposal));
}

/// Reads `text` as the answer of a verifier that was given several findings.
pub fn verifier_answer(text: &str) {
    let format = AnswerFormat { answer_kind: AnswerKind::Review, coverage_line: None };
    let verdicts = match Verdicts::parse(&format, text) {
        Ok(Verdicts::Numbered(all)) => all.into_iter().map(|(_, (verdict, _))| verdict).collect(),
        Ok(Verdicts::One((verdict, _))) => vec![verdict],
        Err(_) => return,
    };
    // The last verdict for a finding holds, so refutations have to come first.
    assert!(verdicts.is_sorted_by_key(|it| !matches!(it, Verification::Refuted { .. })));
    for verdict in verdicts {
        assert!(!matches!(verdict, Verification::Refuted { evidence } if evidence.is_empty()));
    }
}

/// Reads `body` as each kind of marker.
pub fn markers(body: &str) {
    fn survives_being_stored<T: Serialize + DeserializeOwned + Debug>(body: &str) {
        let Some(Ok(read)) = marker::read::<T>(body) else { return };
        let written = marker::write(&read);
        let again = marker::read::<T>(&written).expect("a marker").expect("its own form");
        assert_eq!(marker::write(&again), written, "{read:?}");
    }
    survives_being_stored::<ReviewRecord>(body);
    survives_being_stored::<FindingTag>(body);
    survives_being_stored::<ReplyMarker>(body);
}

/// Reads what follows `/review dismiss` on a pull request that has no findings.
pub fn dismissal_arguments(arguments: &str) {
    let (target, _, reason) = History::default().target(arguments, &Comment::default(), None);
    assert!(!matches!(target, Some(Target::Finding(..))));
    assert!(arguments.ends_with(reason));
}

/// Returns `bytes` as a model sees them, if they are the content of a file called `name`.
pub fn masked_file<'a>(name: &str, bytes: &'a [u8]) -> Cow<'a, [u8]> {
    let masking = Masking::for_name(name);
    let masked = masking.bytes(bytes);
    assert!(masking != Masking::Secrets || *masked == *bytes || secrets::may_mask(bytes));
    masked
}

/// Converts the `bytes` of a file called `name` from UTF-16. Panics if a line moves, or if a shell's reading is
/// not set apart from the file's own lines.
pub fn utf16_file(name: &str, bytes: &[u8]) {
    let converted = encoding::from_utf16_for(Masking::for_name(name), bytes);
    let Cow::Owned(own) = encoding::decode_utf16(bytes) else {
        return assert_eq!(*converted, *bytes);
    };
    let [own, text] = [&*own, &*converted].map(|it| str::from_utf8(it).expect("UTF-8"));
    let mut lines = text.split_terminator('\n');
    for own_line in own.split_terminator('\n') {
        assert!(lines.next().is_some_and(|line| line == own_line || line.contains('\u{fffd}')));
    }
    let heading = lines.next();
    assert!(heading.is_none_or(|line| line.starts_with("[The file ends here.")));
    assert_eq!(
        encoding::lines_before_shell_reading(bytes, &converted).is_some(),
        heading.is_some()
    );
}

/// Masks the secrets in `text`, including those that are written with escape sequences.
pub fn masked_with_escapes(text: &str) -> Cow<'_, str> {
    secrets::mask_escaped(text)
}
