use super::{Globs, Mode, Unreadable, globs::split, markdown, yaml::Mapping};

/// Each key that we read, with the other names that people and tools have for it.
const PATHS: [&str; 4] = ["paths", "path", "globs", "applyto"];
const ROLES: [&str; 2] = ["roles", "role"];

/// Keys that describe a skill, or are meant for an agent. Any other may be a slip for one of ours.
const IGNORED: &str = "name title description version author license tags meta metadata compatibility \
    when_to_use allowed-tools argument-hint disable-model-invocation user-invocable model effort context \
    agent hooks";

/// A `SKILL.md`: guidance, after optional YAML frontmatter.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Skill {
    /// The guidance.
    pub text: String,
    /// How it meets the layers below it.
    pub mode: Mode,
    /// If not empty, it applies only to changes that touch a matching path.
    pub paths: Vec<String>,
    /// If not empty, only these roles get it.
    pub roles: Vec<String>,
    /// What was wrong, without making it unreadable.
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
        let mut skill = Self {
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
}
