//! The rules for code that is yet to be written.

use super::{Error, Review, single};
use crate::{
    change::RepoPath,
    guidance::{Provenance, TrustedCommit},
    notes::Notes,
    role::RoleName,
};

/// What a reviewer of some paths would hold them to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Briefing {
    /// The guidance, as a prompt has it.
    pub text: String,
    /// Its layers, lowest first.
    pub guidance: Vec<Provenance>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Review {
    /// The trusted commit's guidance for `paths`, which need not be changed, or exist. It runs nothing.
    pub async fn briefing(&self, paths: &[RepoPath]) -> Result<Briefing, Error> {
        let audience = single::start(self).await?.reviewers.audience();
        let change = self.source.capture().await?;
        let (mut settings, mut notes) = (self.settings.clone(), Notes::default());
        let mut rules =
            TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref()).rules().await;
        rules
            .apply_policy(&mut settings)
            .await
            .map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;
        let (guidance, _) =
            rules.guidance(&settings, &Vec::from_iter(paths), &audience, &mut notes).await;
        Ok(Briefing {
            text: guidance.text_for(RoleName::Reviewer.as_str()),
            guidance: guidance.provenance(),
            warnings: notes.warnings,
        })
    }
}
