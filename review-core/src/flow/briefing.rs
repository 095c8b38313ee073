//! Looks up the review guidance for paths, so that an author can read it before writing the code.

use super::{Error, Review, single};
use crate::{
    change::RepoPath,
    guidance::{Audience, Provenance, TrustedCommit},
    notes::Notes,
    role::RoleName,
};

/// The guidance that a reviewer would apply to some paths, as [`Review::briefing`] returns it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Briefing {
    /// The text of the guidance, as it appears in a prompt.
    pub text: String,
    /// The origin of each layer of the guidance, lowest precedence first.
    pub guidance: Vec<Provenance>,
    /// Warnings for the user.
    pub warnings: Vec<String>,
}

impl Review {
    /// Returns the guidance that the trusted commit (the tip of the base branch) has for `paths`. The paths
    /// need not exist or be part of the change. No reviewer or check is run.
    pub async fn briefing(&self, paths: &[RepoPath]) -> Result<Briefing, Error> {
        let run = single::start(self).await?;
        run.timed_or_error(self.load_briefing(paths, run.reviewers.audience())).await
    }

    async fn load_briefing(
        &self,
        paths: &[RepoPath],
        audience: Audience,
    ) -> Result<Briefing, Error> {
        let change = self.source.capture().await?;
        let (mut settings, mut notes) = (self.settings.clone(), Notes::default());
        let mut rules = TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref())
            .guidance_loader()
            .await;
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
