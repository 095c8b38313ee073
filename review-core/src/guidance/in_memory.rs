//! Loads guidance from files that the embedder holds in memory.

use futures_util::FutureExt as _;

use super::{Audience, Guidance, TrustedCommit, Unreadable};
use crate::{change::RepoPath, notes::Notes, settings::Settings, snapshot::FileMap};

impl Guidance {
    /// Loads the guidance for a change to the `changed` paths, by the same rules as a review.
    ///
    /// `files` holds pairs of a path and its content, taken from the base branch. Include every file that may
    /// hold guidance or policy, such as `AGENTS.md` and everything in `.review/`. Other files are ignored.
    /// The files must not come from the change, or the change's author could write the rules for the review.
    ///
    /// An invalid guidance file is skipped, with a [warning](Self::warnings).
    ///
    /// # Errors
    ///
    /// Fails if the policy or one of the `excluded_paths` cannot be read, because those decide which
    /// code may be sent to a model. With [`Settings::require_guidance`], broken guidance is an error too.
    ///
    /// ```
    /// use review_core::{Settings, guidance::Guidance};
    ///
    /// let files = [
    ///     ("AGENTS.md".parse()?, "Money is never a float."),
    ///     (".review/skills/sql/SKILL.md".parse()?, "---\npaths: [db/]\n---\nEvery query is parameterised."),
    ///     (".review/skills/css/SKILL.md".parse()?, "---\npaths: ['*.css']\n---\nUse the colour variables."),
    /// ];
    /// let guidance = Guidance::from_files(files, &["db/orders.py".parse()?], &Settings::default())?;
    ///
    /// let text = guidance.text_for("reviewer");
    /// assert!(text.contains("Money is never a float.") && text.contains("Every query is parameterised."));
    /// assert!(!text.contains("Use the colour variables."));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_files<'a>(
        files: impl IntoIterator<Item = (RepoPath, impl AsRef<[u8]>)>,
        changed: impl IntoIterator<Item = &'a RepoPath>,
        settings: &Settings,
    ) -> Result<Self, Unreadable> {
        let mut map = FileMap::default();
        files.into_iter().for_each(|(path, content)| map.set(path, Some(content.as_ref())));
        let (mut settings, mut notes) = (settings.clone(), Notes::default());
        let loading = async {
            let mut loader = TrustedCommit::new(&map, None).guidance_loader().await;
            let excluded = loader.apply_policy(&mut settings).await?.excluded;
            let changed =
                Vec::from_iter(changed.into_iter().filter(|path| !excluded.matches(path)));
            let audience = Audience::new(usize::MAX, []);
            let (guidance, sources) =
                loader.guidance(&settings, &changed, &audience, &mut notes).await;
            if let Some((errors, _)) = sources.policy_errors() {
                return Err(Unreadable(errors));
            }
            if settings.require_guidance && sources.missing().is_some() {
                return Err(Unreadable(Vec::from_iter(sources.missing_messages()).join("\n")));
            }
            Ok((guidance, excluded))
        };
        let (mut guidance, excluded) =
            loading.now_or_never().expect("files in memory are read without waiting")?;
        (guidance.excluded, guidance.warnings) = (excluded, notes.warnings);
        Ok(guidance)
    }
}
