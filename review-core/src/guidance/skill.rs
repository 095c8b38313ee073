//! Parses one skill.

use super::{
    Globs, Mode, Unreadable,
    globs::split,
    markdown,
    yaml::{self, Mapping},
};
use crate::change::RepoPath;

/// Each key that we read, with the other names that people and tools have for it.
const PATHS: [&str; 4] = ["paths", "path", "globs", "applyto"];
const ROLES: [&str; 2] = ["roles", "role"];

/// Keys that describe a skill, or are meant for an agent. Any other may be a slip for one of ours.
const IGNORED: &str = "name title description version author license tags meta metadata compatibility \
    when_to_use allowed-tools argument-hint disable-model-invocation user-invocable model effort context \
    agent hooks";

/// A parsed `SKILL.md`: a text for the reviewer, after optional YAML frontmatter.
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
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Skill {
    /// The `name` in the frontmatter, if there is one.
    pub name: Option<String>,
    /// The `description` in the frontmatter, if there is one.
    pub description: Option<String>,
    /// The text that follows the frontmatter.
    pub text: String,
    /// Whether the text adds to the earlier guidance or replaces it. Only the repository's main skill,
    /// `.review/skills/review/SKILL.md`, is allowed to replace it.
    pub mode: Mode,
    /// The patterns of the paths that the skill is for. If this is empty, the skill is for all paths.
    pub paths: Vec<String>,
    /// The roles that are given the skill. If this is empty, all roles are.
    pub roles: Vec<String>,
    /// A sentence for each part of the frontmatter that was ignored.
    pub warnings: Vec<String>,
    pub(super) globs: Globs,
}

impl Skill {
    /// The largest skill: 64 KiB.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Reads a skill. Broken frontmatter drops it whole, as its text could be misread.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let content = markdown::read(bytes, Self::MAX_BYTES)?;
        let (yaml, text) = markdown::frontmatter(&content)?;
        let known = [&PATHS[..], &ROLES, &["mode"]].concat();
        // The opening fence keeps its line, so that an error's line number is the file's.
        let mut keys = Mapping::parse(&format!("\n{yaml}"), &known)
            .map_err(|error| Unreadable(format!("in its frontmatter, {error}")))?;
        let mut list = |names: &[&str]| -> Vec<String> {
            names.iter().flat_map(|name| keys.list(name)).flat_map(|item| split(&item)).collect()
        };
        let (paths, roles) = (list(&PATHS), list(&ROLES));
        // A pattern with spaces matches both whole and word by word: a space may be part of a name,
        // or all that YAML has left of a line break.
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
        keys.unknown.retain(|key| !IGNORED.split(' ').any(|ignored| ignored == key));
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
