//! Checks that a reviewer stayed read-only. An [`Attestation`] is the guarantee that is given before the
//! reviewer runs, and [`Evidence`] is what was observed while it ran.

use super::ReviewerError;

/// A guarantee about what a reviewer can do, which is given before the reviewer is launched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attestation {
    /// Nothing is guaranteed.
    Unattested,
    /// The reviewer is launched in such a way that it cannot modify files, delegate to other agents, run
    /// programs or start another review. An instruction in a prompt is not enough for this guarantee.
    ReadOnly {
        /// The names of all the tools that the reviewer is offered.
        tools: Vec<String>,
    },
    /// The same guarantee as [`ReadOnly`](Self::ReadOnly), where every tool is explicitly declared to be
    /// read-only. With `ReadOnly`, a tool whose name suggests writing, such as `run_query`, is rejected. With
    /// `Declared`, the names of the listed tools do not matter.
    #[non_exhaustive]
    Declared {
        /// The names of all the tools that the reviewer is offered.
        tools: Vec<String>,
    },
}

/// A record of what a reviewer did in one execution. It must come from the code that runs the reviewer, and
/// not from the model's own statements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evidence {
    /// An id that is unique to this execution.
    pub execution_id: String,
    /// The tools that the model was offered.
    pub tools_offered: Vec<String>,
    /// The tools that the model tried to call, whether or not the calls were allowed.
    pub tools_used: Vec<String>,
    /// The number of agents, tasks or jobs that the reviewer started.
    pub descendants: u32,
    /// The deepest nesting of the agents that the reviewer started. It is zero if the reviewer started none.
    pub depth: u32,
    /// The paths that the reviewer tried to read and was denied. They cause warnings, and the review can
    /// still pass.
    pub denied_reads: Vec<String>,
}

/// The kind of action that a tool can perform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// The tool only reads, or submits the answer.
    Observe,
    /// The tool changes files or runs programs.
    Mutate,
    /// The tool starts or controls other agents, skills or workflows.
    Delegate,
    /// The tool's name does not reveal what the tool does.
    Unknown,
}

impl Attestation {
    /// Returns the names of all the tools that the reviewer is offered, or `None` if nothing is guaranteed.
    pub fn tools(&self) -> Option<&[String]> {
        match self {
            Self::ReadOnly { tools } | Self::Declared { tools } => Some(tools),
            Self::Unattested => None,
        }
    }

    /// Returns `Observe` if this attestation declares `tool` to be read-only. Otherwise guesses from the
    /// tool's name.
    fn capability(&self, tool: &String) -> Capability {
        match self {
            Self::Declared { tools } if tools.contains(tool) => Capability::Observe,
            _ => Capability::of(tool),
        }
    }

    /// Returns whether a read-only reviewer may be offered `tool`, because the tool is not known to write or
    /// to delegate.
    fn may_offer(&self, tool: &String) -> bool {
        matches!(self.capability(tool), Capability::Observe | Capability::Unknown)
    }

    /// Returns this attestation, or `Unattested` if it claims to be read-only but lists a tool that writes or
    /// delegates.
    pub(crate) fn checked(self) -> Self {
        let is_read_only = self.tools().into_iter().flatten().all(|tool| self.may_offer(tool));
        if is_read_only { self } else { Self::Unattested }
    }
}

/// Words in a tool's name that indicate [`Capability::Delegate`].
const DELEGATE_WORDS: &str = "agent agents subagent task tasks spawn delegate workflow skill team worker dispatch \
    message followup resume fork schedule cron mcp";
/// Words in a tool's name that indicate [`Capability::Mutate`]. Words for network access, such as `fetch`,
/// are included, because a read-only reviewer must not have such tools either.
const MUTATE_WORDS: &str = "write edit patch create delete remove rm move rename replace insert append save update \
    mkdir chmod commit push bash shell sh exec execute run command terminal python eval web fetch http";
/// Words in a tool's name that indicate [`Capability::Observe`].
const OBSERVE_WORDS: &str =
    "read view open cat show get grep glob search find list ls think answer output findings";

impl Capability {
    /// Guesses a tool's capability from the words in its name, which may be in any style, such as `read_file`
    /// or `ReadFile`.
    pub fn of(tool: &str) -> Self {
        Self::of_words(&words(tool))
    }

    /// Guesses the capability of a tool that a model called but that does not exist. Such a tool is assumed
    /// to be read-only, unless its name suggests writing or delegating.
    pub(crate) fn of_invented(tool: &str) -> Self {
        // After a verb such as `get`, the following words name the thing that is read, as in
        // `get_commit_message`. They do not indicate writing or delegating there.
        const READABLE_OBJECTS: &str = "commit patch message task tasks workflow";
        // Words that also suggest writing or running a program. They are checked only for a tool that does
        // not exist, and only if no word in its name is in `DELEGATE_WORDS`, `MUTATE_WORDS` or
        // `OBSERVE_WORDS`.
        const MORE_MUTATE_WORDS: &str = "apply modify overwrite change put set touch copy cp mv install kill \
            zsh powershell cmd subprocess execution interpreter repl curl wget checkout reset handoff transfer \
            sudo node npm npx pip cargo make pytest sed awk rebase revert stash";
        // Together with one of the following words, `task` and `message` refer to the model's own answer, as
        // in `task_complete`. They do not indicate delegating there.
        const COMPLETION_WORDS: &str = "complete completed done final finish finished end";
        let mut words = words(tool);
        if words.iter().any(|word| is_in_list(word, COMPLETION_WORDS)) {
            words.retain(|word| !is_in_list(word, "task message"));
        }
        if let Some(verb) = words.iter().position(|word| is_in_list(word, OBSERVE_WORDS)) {
            let objects = words.split_off(verb);
            words.extend(objects.into_iter().filter(|word| !is_in_list(word, READABLE_OBJECTS)));
        }
        match Self::of_words(&words) {
            Self::Unknown if words.iter().any(|word| is_in_list(word, MORE_MUTATE_WORDS)) => {
                Self::Mutate
            }
            Self::Unknown => Self::Observe,
            known => known,
        }
    }

    /// Returns the capability that the `words` of a tool's name indicate. If they indicate several,
    /// delegating comes before writing, and writing before reading.
    fn of_words(words: &[String]) -> Self {
        [
            (DELEGATE_WORDS, Self::Delegate),
            (MUTATE_WORDS, Self::Mutate),
            (OBSERVE_WORDS, Self::Observe),
        ]
        .into_iter()
        .find(|(known, _)| words.iter().any(|word| is_in_list(word, known)))
        .map_or(Self::Unknown, |(_, capability)| capability)
    }
}

/// Splits a tool's name into lowercase words, at camelCase boundaries and at characters that are not letters.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn is_in_list(word: &str, known: &str) -> bool {
    known.split_whitespace().any(|known| known == word)
}

impl Evidence {
    /// Creates an empty record for the execution with this id.
    pub fn new(execution_id: impl Into<String>) -> Self {
        Self {
            execution_id: execution_id.into(),
            tools_offered: Vec::new(),
            tools_used: Vec::new(),
            descendants: 0,
            depth: 0,
            denied_reads: Vec::new(),
        }
    }

    /// Checks that the reviewer stayed within its `attestation`. Fails with [`ReviewerError::Violation`] if,
    /// for example, the reviewer delegated, tried to write, or was offered a tool that the attestation does
    /// not list.
    ///
    /// This crate calls this method on the evidence of every reply. You can also call it whenever you update
    /// the evidence, to stop a misbehaving reviewer immediately.
    pub fn validate(&self, attestation: &Attestation) -> Result<(), ReviewerError> {
        let violation =
            |what: String| Err(ReviewerError::Violation(format!("the reviewer {what}")));
        if self.descendants > 0 || self.depth > 0 {
            return violation(format!(
                "delegated: {} descendants, depth {}",
                self.descendants, self.depth
            ));
        }
        let attested = attestation.tools();
        for tool in &self.tools_used {
            match (attestation.capability(tool), attested) {
                (Capability::Delegate, _) => {
                    return violation(format!("asked for {tool:?}, a tool that delegates"));
                }
                (Capability::Mutate, _) => {
                    return violation(format!("asked for {tool:?}, a tool that writes or runs"));
                }
                (Capability::Unknown, Some(tools)) if !tools.contains(tool) => {
                    return violation(format!(
                        "asked for {tool:?}, a tool that is not known to be read-only"
                    ));
                }
                _ => {}
            }
        }
        let Some(tools) = attested else { return Ok(()) };
        if self.execution_id.trim().is_empty() {
            return violation("has no execution identity".into());
        }
        let is_allowed = |tool: &&String| tools.contains(tool) && attestation.may_offer(tool);
        match self.tools_offered.iter().find(|tool| !is_allowed(tool)) {
            Some(tool) => {
                violation(format!("was offered {tool:?}, which is outside a read-only launch"))
            }
            None => Ok(()),
        }
    }
}
