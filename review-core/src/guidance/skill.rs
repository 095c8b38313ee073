use super::{Globs, Mode, Unreadable, decode, yaml::Mapping};

/// Deeply nested YAML takes quadratic time, so the frontmatter has a limit of its own.
const MAX_FRONTMATTER_BYTES: usize = 8 << 10;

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
        let content = decode(bytes, Self::MAX_BYTES)?.replace("\r\n", "\n").replace('\r', "\n");
        let content = content.trim_start();
        let is_fence = |line: &str| line.trim_end() == "---";
        let mut lines = content.split_inclusive('\n');
        let Some(opening) = lines.next().filter(|line| is_fence(line)) else {
            return Ok(Self { text: content.into(), ..Self::default() });
        };
        let yaml: String = lines.by_ref().take_while(|line| !is_fence(line)).collect();
        if opening.len() + yaml.len() == content.len() {
            return Err(Unreadable("its frontmatter opens with `---` and never closes".into()));
        }
        if yaml.len() > MAX_FRONTMATTER_BYTES {
            return Err(Unreadable(format!(
                "its frontmatter is larger than {MAX_FRONTMATTER_BYTES} bytes"
            )));
        }
        // The opening fence keeps its line, so that an error's line number is the file's.
        let mut keys = Mapping::parse(&format!("\n{yaml}"), &["mode", "paths", "roles"])
            .map_err(|error| Unreadable(format!("in its frontmatter, {error}")))?;
        let mut skill = Self {
            text: lines.collect(),
            paths: split(keys.list("paths")),
            roles: split(keys.list("roles")),
            ..Self::default()
        };
        skill.globs = Globs::new(&skill.paths)?;
        match keys.scalar("mode").map(|word| word.parse()) {
            Some(Ok(mode)) => skill.mode = mode,
            Some(Err(error)) => skill.warnings.push(format!("{error}, so it is appended")),
            None => {}
        }
        Ok(skill)
    }
}

/// People also write a list as `a, b`. Commas inside `{…}` belong to a glob.
fn split(items: Vec<String>) -> Vec<String> {
    let words = items.iter().flat_map(|item| {
        let mut depth = 0i32;
        item.split(move |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        })
    });
    words.map(str::trim).filter(|word| !word.is_empty()).map(Into::into).collect()
}
