//! Parses a skill, which is a Markdown file of review guidance.

use schemars::JsonSchema;

use super::{
    Globs, Mode, Unreadable,
    globs::split,
    markdown,
    yaml::{self, Mapping},
};
use crate::change::RepoPath;

/// The frontmatter key `paths`, followed by the aliases that people and other tools use for it.
const PATH_KEYS: [&str; 4] = ["paths", "path", "globs", "applyto"];
/// The frontmatter key `roles`, which lists the reviewers that receive a skill, followed by its alias.
const ROLE_KEYS: [&str; 2] = ["roles", "role"];

/// Frontmatter keys that are ignored without a warning, because they describe the skill or configure a coding
/// agent. Any other unknown key gets a warning, because it may be a misspelling of a supported key.
const IGNORED_KEYS: &str = "name title description version author license tags meta metadata compatibility \
    when_to_use allowed-tools argument-hint disable-model-invocation user-invocable model effort context \
    agent hooks";

/// A parsed `SKILL.md`: a text for the reviewer, after optional YAML frontmatter. The type's JSON Schema
/// describes the keys of the frontmatter.
///
/// ```
/// use review_core::guidance::Skill;
///
/// let skill = Skill::parse(b"---\nname: sql\ndescription: Rules for queries\npaths: [db/]\n---\nNo SELECT *.")?;
/// assert_eq!(skill.name.as_deref(), Some("sql"));
/// assert_eq!(skill.description.as_deref(), Some("Rules for queries"));
/// assert!(skill.applies_to(&"db/orders.py".parse()?));
/// assert!(!skill.applies_to(&"web/cart.js".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
#[non_exhaustive]
pub struct Skill {
    /// The name of the skill. It does not affect a review.
    pub name: Option<String>,
    /// A description of the skill. It does not affect a review.
    pub description: Option<String>,
    /// The text that follows the frontmatter.
    #[schemars(skip)]
    pub text: String,
    /// Whether the skill adds to the built-in guidance and the operator's guidance, or replaces them. Only
    /// the repository's review skill, `.review/skills/review/SKILL.md`, can replace them.
    pub mode: Mode,
    /// The skill applies only if a reviewed file matches one of these patterns. The key may also be written
    /// as `path`, `globs` or `applyTo`. The review skill ignores this key. Default: all paths.
    pub paths: Vec<String>,
    /// The roles that receive the skill: `reviewer`, `verifier` or the name of a specialist. The key may also
    /// be written as `role`. The review skill ignores this key. Default: all roles.
    pub roles: Vec<String>,
    /// A sentence for each part of the frontmatter that was ignored.
    #[schemars(skip)]
    pub warnings: Vec<String>,
    #[schemars(skip)]
    pub(super) globs: Globs,
}

impl Skill {
    /// The maximum size of a skill file: 64 KiB.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Parses the contents of a skill file.
    ///
    /// # Errors
    ///
    /// Fails if the file is too large, is not UTF-8 or has invalid frontmatter. The text of a skill with
    /// invalid frontmatter is not used, because it could be applied to the wrong files or roles.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let content = markdown::read(bytes, Self::MAX_BYTES)?;
        let (yaml, text) = markdown::frontmatter(&content)?;
        let known = [&PATH_KEYS[..], &ROLE_KEYS, &["mode"]].concat();
        // The leading newline takes the place of the `---` line, so that line numbers in errors match the
        // file.
        let mut keys = Mapping::parse(&format!("\n{yaml}"), &known)
            .map_err(|error| Unreadable(format!("in its frontmatter, {error}")))?;
        let mut list = |names: &[&str]| -> Vec<String> {
            names.iter().flat_map(|name| keys.list(name)).flat_map(|item| split(&item)).collect()
        };
        let (paths, roles) = (list(&PATH_KEYS), list(&ROLE_KEYS));
        // A pattern that contains spaces is used both as one pattern and as one pattern per word. The space
        // may be part of a file name, or YAML may have folded two lines into one.
        let words = paths.iter().filter(|pattern| pattern.contains(' ') && !pattern.contains('{'));
        let words = words.flat_map(|pattern| pattern.split_whitespace().map(Into::into));
        let (name, description) = yaml::name_and_description(yaml);
        let mut skill = Self {
            name,
            description,
            text: text.into(),
            globs: Globs::new(&Vec::from_iter(paths.iter().cloned().chain(words)))?,
            paths,
            roles: roles.iter().map(|role| role.replace('_', "-")).collect(),
            ..Self::default()
        };
        match keys.scalar("mode").map(|word| word.parse()) {
            Some(Ok(mode)) => skill.mode = mode,
            Some(Err(error)) => skill.warnings.push(format!("{error}, so it is appended")),
            None => {}
        }
        keys.unknown.retain(|key| !IGNORED_KEYS.split(' ').any(|ignored| ignored == key));
        skill.warnings.extend(keys.warnings("a key of a skill (paths, roles or mode)"));
        Ok(skill)
    }

    /// Returns whether the skill's `paths` match `path`. A skill without `paths` applies to every path.
    ///
    /// A review gives the reviewer each skill that applies to at least one changed file.
    pub fn applies_to(&self, path: &RepoPath) -> bool {
        self.paths.is_empty() || self.globs.matches(path)
    }
}
