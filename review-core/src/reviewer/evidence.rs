use super::ReviewerError;

/// What is known, before launch, about what a reviewer can do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attestation {
    /// Nothing is proven.
    Unattested,
    /// The launch itself makes four things unavailable: mutation, delegation, downstream
    /// execution and re-entry into a review. A promise in a prompt does not count.
    ReadOnly {
        /// The only tools that the launch offers.
        tools: Vec<String>,
    },
    /// The same, for a launch whose every tool is declared to observe, whatever its name suggests.
    #[non_exhaustive]
    Declared {
        /// The only tools that the launch offers.
        tools: Vec<String>,
    },
}

/// What was observed of one run, by the adapter and not by the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evidence {
    /// Tells this execution from every other.
    pub execution_id: String,
    /// The tools that the model was offered.
    pub tools_offered: Vec<String>,
    /// The tools that it asked for, granted or not.
    pub tools_used: Vec<String>,
    /// How many agents, tasks or jobs it started.
    pub descendants: u32,
    /// How deep its delegation went.
    pub depth: u32,
    /// Reads that were refused. They are warnings.
    pub denied_reads: Vec<String>,
}

/// What a tool could do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// Look at files, or hand in the answer.
    Observe,
    /// Change files or run programs.
    Mutate,
    /// Start or steer other agents, skills or workflows.
    Delegate,
    /// The name does not say.
    Unknown,
}

impl Attestation {
    /// The only tools that the launch offers, if that is proven.
    pub fn tools(&self) -> Option<&[String]> {
        match self {
            Self::ReadOnly { tools } | Self::Declared { tools } => Some(tools),
            Self::Unattested => None,
        }
    }

    fn capability(&self, tool: &String) -> Capability {
        match self {
            Self::Declared { tools } if tools.contains(tool) => Capability::Observe,
            _ => Capability::of(tool),
        }
    }

    fn may_offer(&self, tool: &String) -> bool {
        matches!(self.capability(tool), Capability::Observe | Capability::Unknown)
    }

    /// A launch that offers a tool which writes or delegates is not read-only, whatever it says.
    pub(crate) fn checked(self) -> Self {
        let is_sound = self.tools().into_iter().flatten().all(|tool| self.may_offer(tool));
        if is_sound { self } else { Self::Unattested }
    }
}

const DELEGATES: &str = "agent agents subagent task tasks spawn delegate workflow skill team worker dispatch \
    message followup resume fork schedule cron mcp";
const MUTATES: &str = "write edit patch create delete remove rm move rename replace insert append save update \
    mkdir chmod commit push bash shell sh exec execute run command terminal python eval web fetch http";
const OBSERVES: &str =
    "read view open cat show get grep glob search find list ls think answer output findings";

impl Capability {
    /// Judges a tool by the words in its name, in any naming style.
    pub fn of(tool: &str) -> Self {
        Self::of_words(&words(tool))
    }

    /// Judges a tool that a model made up. It observes, unless its name says otherwise.
    pub(crate) fn of_invented(tool: &str) -> Self {
        // After a verb that reads, these name what is read: `get_commit_message`.
        const THINGS: &str = "commit patch message task tasks workflow";
        const ALSO_MUTATES: &str = "apply modify overwrite change put set touch copy cp mv install kill \
            zsh powershell cmd subprocess execution interpreter repl curl wget checkout reset handoff transfer \
            sudo node npm npx pip cargo make pytest sed awk rebase revert stash";
        // Beside these, a task or a message is the model's own answer: `task_complete`.
        const ENDS: &str = "complete completed done final finish finished end";
        let mut words = words(tool);
        if words.iter().any(|word| is_among(word, ENDS)) {
            words.retain(|word| !is_among(word, "task message"));
        }
        if let Some(verb) = words.iter().position(|word| is_among(word, OBSERVES)) {
            let objects = words.split_off(verb);
            words.extend(objects.into_iter().filter(|word| !is_among(word, THINGS)));
        }
        match Self::of_words(&words) {
            Self::Unknown if words.iter().any(|word| is_among(word, ALSO_MUTATES)) => Self::Mutate,
            Self::Unknown => Self::Observe,
            known => known,
        }
    }

    fn of_words(words: &[String]) -> Self {
        [(DELEGATES, Self::Delegate), (MUTATES, Self::Mutate), (OBSERVES, Self::Observe)]
            .into_iter()
            .find(|(known, _)| words.iter().any(|word| is_among(word, known)))
            .map_or(Self::Unknown, |(_, capability)| capability)
    }
}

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

fn is_among(word: &str, known: &str) -> bool {
    known.split_whitespace().any(|known| known == word)
}

impl Evidence {
    /// An execution of which nothing more has been seen yet.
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

    /// Fails with [`ReviewerError::Violation`] if the run left its boundary.
    ///
    /// The core calls this on every reply. Call it on each event too, to stop a reviewer at once.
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
