//! A fact or an excerpt of code that follows the diff in a prompt.

use crate::change::RepoPath;

/// A fact or an excerpt that is related to the changes in one file.
pub(in crate::prompt) struct Related {
    pub(in crate::prompt) relation: Relation,
    /// The changed file that the text is related to.
    pub(in crate::prompt) origin: RepoPath,
    /// The file and the main line of an excerpt: the use, or the end of the signature. If the prompt
    /// already shows this line, the excerpt is left out. A fact has `None`.
    pub(in crate::prompt) place: Option<(RepoPath, u32)>,
    /// What an excerpt is about, such as the name of a definition. It is empty for a fact.
    pub(in crate::prompt) label: String,
    /// A sentence, or numbered lines. It ends in a newline.
    pub(in crate::prompt) text: String,
}

/// How a [`Related`] text is related to the change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::prompt) enum Relation {
    Fact,
    /// A definition that the changed code uses, overrides or belongs to.
    Definition,
    /// Code, other than a test, that uses a changed definition.
    User,
    /// The line that names a test which uses a changed definition.
    Test,
    /// An excerpt of a test. It has the place of the [`Relation::Test`] that names the test.
    TestCode,
}

impl Related {
    /// Returns the file of an excerpt.
    pub(in crate::prompt) fn path(&self) -> Option<&RepoPath> {
        self.place.as_ref().map(|(path, _)| path)
    }

    pub(super) fn fact(origin: &RepoPath, sentence: String) -> Self {
        Self {
            relation: Relation::Fact,
            origin: origin.clone(),
            place: None,
            label: String::new(),
            text: sentence + "\n",
        }
    }
}
