//! Defines the operator's settings as command-line flags.

use std::path::PathBuf;

use clap::{Args, ValueEnum, builder::BoolishValueParser};
use review_core::{
    finding::{FailOn, Severity},
    guidance::Mode,
};

use crate::{Effort, endpoint::Api, process::CommandLine};

/// The settings that select and configure a reviewer. Each role, such as the verifier, can override them.
#[derive(Args, Clone, Default)]
pub(crate) struct ReviewerOptions {
    /// The kind of reviewer. With `checks`, only the built-in checks run and no model is called [default:
    /// `checks`, except for `review pr`, which has no default]
    #[arg(long, global = true, ignore_case = true, help_heading = "Reviewer")]
    pub(crate) reviewer: Option<ReviewerKind>,
    /// The program to run with `--reviewer command`, without a shell. With the reviewer `claude` or `codex`,
    /// this program is run in place of the one on `PATH`
    #[arg(long, global = true, value_name = "CMD", help_heading = "Reviewer")]
    pub(crate) command: Option<CommandLine>,
    /// The base URL of the model's API, such as `http://localhost:11434/v1` [default: the provider's own API]
    #[arg(long, global = true, value_name = "URL", help_heading = "Reviewer")]
    pub(crate) endpoint: Option<String>,
    /// The name of the environment variable that holds the API key [default: the provider's usual variable]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Reviewer")]
    pub(crate) api_key_env: Option<String>,
    /// The name of the model, as its provider spells it
    #[arg(long, global = true, value_name = "NAME", help_heading = "Reviewer")]
    pub(crate) model: Option<String>,
    /// The size of the model's context window in tokens. A larger change is split to fit [default: depends
    /// on the model]
    #[arg(long, global = true, value_name = "N", help_heading = "Reviewer")]
    pub(crate) context_tokens: Option<u64>,
    /// The most tokens that the model may write in one reply, for `openai`, `anthropic` and `claude`
    /// [default: 64000 for Claude at an endpoint, else the server's or the program's limit]
    #[arg(long, global = true, value_name = "N", help_heading = "Reviewer")]
    pub(crate) max_output_tokens: Option<u64>,
    /// Which API the reviewer `openai` calls: Chat Completions or Responses [default: `responses` at OpenAI
    /// and Azure, else `chat`]
    #[arg(long, global = true, value_name = "chat|responses", help_heading = "Reviewer")]
    pub(crate) api: Option<Api>,
    /// How much reasoning the model is asked for: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or
    /// `max`. Claude's lowest level is `low` [default: the model's own level]
    #[arg(long, global = true, value_name = "LEVEL", help_heading = "Reviewer")]
    pub(crate) effort: Option<Effort>,
    /// An HTTP header to send to the model's API. Its value is treated as a secret (repeatable)
    #[arg(long, global = true, value_name = "NAME: VALUE", help_heading = "Reviewer")]
    pub(crate) header: Vec<String>,
    /// How long a reviewer may be silent before its program is stopped or its request is sent again [default:
    /// 600]
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Reviewer")]
    pub(crate) idle_timeout: Option<u64>,
    /// Whether these are the settings of a role with its own endpoint. The provider's usual key must not be
    /// sent to such an endpoint.
    #[arg(skip)]
    pub(super) has_own_endpoint: bool,
}

/// The settings that a flag, a `REVIEW_*` variable or the config file can set. All three use this one list.
#[derive(Args, Clone, Default)]
pub(crate) struct Options {
    /// Who reviews, and how.
    #[command(flatten)]
    pub(crate) reviewer: ReviewerOptions,
    /// Allow API keys and tokens to be sent to other machines over unencrypted HTTP
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Reviewer")]
    pub(crate) allow_http: Option<bool>,
    /// The time limit for each step of a run, such as the reviewer's reading of the change [default: 1800]
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Reviewer")]
    pub(crate) timeout: Option<u64>,
    /// The time limit for the whole run. A run that takes longer is blocked [default: no limit]
    #[arg(long, global = true, value_name = "SECONDS", help_heading = "Reviewer")]
    pub(crate) max_time: Option<u64>,
    /// How many reviewers may run at the same time [default: 6]
    #[arg(long, global = true, value_name = "N", help_heading = "Reviewer")]
    pub(crate) concurrency: Option<usize>,
    /// The most input and output tokens that the whole run may use [default: 50000000]
    #[arg(long, global = true, value_name = "N", help_heading = "Reviewer")]
    pub(crate) max_tokens: Option<u64>,
    /// The most US dollars that the whole run may cost, computed from `prices` in the configuration file
    /// [default: no limit]
    #[arg(long, global = true, value_name = "USD", help_heading = "Reviewer")]
    pub(crate) max_cost: Option<f64>,
    /// Save each answer of a model in this folder, so that --replay can use it later
    #[arg(long, global = true, value_name = "DIR", help_heading = "Reviewer")]
    pub(crate) record: Option<PathBuf>,
    /// Use the answers saved in this folder instead of calling a model. A missing answer blocks the review,
    /// unless --record is also set
    #[arg(long, global = true, value_name = "DIR", help_heading = "Reviewer")]
    pub(crate) replay: Option<PathBuf>,

    /// Your own instructions to the reviewer about what to look for
    #[arg(
        long,
        global = true,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "Review"
    )]
    pub(crate) guidance: Option<String>,
    /// Whether the text of --guidance is added to the built-in guidance or replaces it [default: append]
    #[arg(long, global = true, value_name = "append|replace", help_heading = "Review")]
    pub(crate) guidance_mode: Option<Mode>,
    /// Block the review if a guidance file is invalid or cannot be fetched, instead of reviewing without that
    /// file
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Review")]
    pub(crate) require_guidance: Option<bool>,
    /// A file to show the reviewer beside the change, such as a specification or a test log (repeatable)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Review")]
    pub(crate) context: Vec<PathBuf>,
    /// The lowest severity of a finding that fails the review: `low`, `medium`, `high` or `critical`. With
    /// `none`, no finding fails it. The gate ignores this setting, but obeys the `fail_on` of the
    /// repository's policy [default: high]
    #[arg(long, global = true, value_name = "SEVERITY", help_heading = "Review")]
    pub(crate) fail_on: Option<FailOn>,
    /// Try to prove each failing finding with a test. This runs the change's code in a sandbox
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Review")]
    pub(crate) prove: Option<bool>,
    /// Do not count a finding that --prove tried to reproduce and could not. You must also turn on --prove
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Review")]
    pub(crate) require_proof: Option<bool>,
    /// Have a second reviewer, the verifier, try to refute each finding that fails the review
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Review")]
    pub(crate) verify: Option<bool>,
    /// The kind of sandbox in which --prove runs tests [default: `bubblewrap` on Linux if no image is
    /// configured, else `container`]
    #[arg(long, global = true, ignore_case = true, help_heading = "Review")]
    pub(crate) sandbox: Option<SandboxKind>,
    /// The most times that the reviewer reads the change. The review stops early once a pass finds nothing
    /// new. The gate and the loop ignore this setting [default: 1]
    #[arg(long, global = true, value_name = "N", help_heading = "Review")]
    pub(crate) passes: Option<usize>,
    /// A linter's report in SARIF or rdjson. Its results on added lines become findings (repeatable)
    #[arg(long, global = true, value_name = "FILE", help_heading = "Review")]
    pub(crate) lint: Vec<PathBuf>,
    /// The specialists that the gate calls, such as `code-reviewer,security-reviewer` [default: chosen by
    /// what the change touches]
    #[arg(
        long,
        global = true,
        value_name = "NAMES",
        value_delimiter = ',',
        help_heading = "Review"
    )]
    pub(crate) specialists: Vec<String>,
    /// The most bytes of diff in one request to a model. A larger change is split into parts [default:
    /// 500000]
    #[arg(long, global = true, value_name = "N", help_heading = "Review")]
    pub(crate) max_diff_bytes: Option<usize>,
    /// The most parts that a change is split into. If it needs more, its largest files are left unreviewed
    /// [default: 32]
    #[arg(long, global = true, value_name = "N", help_heading = "Review")]
    pub(crate) max_parts: Option<usize>,
    /// The most bytes that the reviewer gets from convention files such as `AGENTS.md`. With 0, no such file
    /// is read [default: 32768]
    #[arg(long, global = true, value_name = "N", help_heading = "Review")]
    pub(crate) max_convention_bytes: Option<usize>,
    /// Let a review pass although some files could not be reviewed. The gate and the loop ignore this setting
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Review")]
    pub(crate) allow_partial: Option<bool>,
    /// A pattern of paths that are not reviewed, and that no reviewer can read (repeatable)
    #[arg(long, global = true, value_name = "GLOB", help_heading = "Review")]
    pub(crate) excluded_paths: Vec<String>,
    /// A check's name and a pattern of paths, such as `credentials: tests/keys/`. That check's findings in
    /// those paths do not count (repeatable)
    #[arg(long, global = true, value_name = "CHECK: GLOB", value_parser = exemption, help_heading = "Review")]
    pub(crate) exempt_paths: Vec<(String, String)>,
    /// The format of the report on stdout. Only `review backtest` and `review stats` can print `html`
    /// [default: text]
    #[arg(long, global = true, ignore_case = true, help_heading = "Review")]
    pub(crate) format: Option<Format>,

    /// Skip pull requests that have this label (repeatable)
    #[arg(long, global = true, value_name = "LABEL", help_heading = "Pull requests")]
    pub(crate) excluded_labels: Vec<String>,
    /// Skip pull requests whose author has this login (repeatable)
    #[arg(long, global = true, value_name = "LOGIN", help_heading = "Pull requests")]
    pub(crate) excluded_authors: Vec<String>,
    /// Post the review as a request for changes if a finding has at least this severity [default: changes are
    /// never requested]
    #[arg(long, global = true, value_name = "SEVERITY", help_heading = "Pull requests")]
    pub(crate) request_changes_threshold: Option<Severity>,
    /// The lowest severity of a finding that the pull request's own author cannot dismiss, unless the author
    /// is an admin. The value `none` turns this rule off [default: critical]
    #[arg(long, global = true, value_name = "SEVERITY", help_heading = "Pull requests")]
    pub(crate) author_cannot_dismiss: Option<FailOn>,
    /// The kind of server that hosts the pull requests. For Forgejo, use `gitea` [default: detected from
    /// --forge-api, the URL or the CI job, else `github`]
    #[arg(long, global = true, ignore_case = true, help_heading = "Pull requests")]
    pub(crate) forge: Option<ForgeKind>,
    /// The URL of the GitLab or Gitea API, such as `https://HOST/api/v4`. GITLAB_TOKEN or GITEA_TOKEN is sent
    /// only there [default: the API of the CI job's server]
    #[arg(long, global = true, value_name = "URL", help_heading = "Pull requests")]
    pub(crate) forge_api: Option<String>,
    /// The base URL of GitHub's REST API [default: GITHUB_API_URL, else `https://api.github.com`]
    #[arg(long, global = true, value_name = "URL", help_heading = "Pull requests")]
    pub(crate) github_api: Option<String>,
    /// The id of a GitHub App to sign in as, instead of using GITHUB_TOKEN or GH_TOKEN
    #[arg(long, global = true, value_name = "ID", help_heading = "Pull requests")]
    pub(crate) github_app: Option<String>,
    /// The PEM file that holds the private key of the GitHub App
    #[arg(long, global = true, value_name = "FILE", help_heading = "Pull requests")]
    pub(crate) github_app_key: Option<PathBuf>,
    /// The login that the GitHub token posts as. Set it if GitHub does not report the token's login
    #[arg(long, global = true, value_name = "LOGIN", help_heading = "Pull requests")]
    pub(crate) github_login: Option<String>,
    /// The folder that caches the code fetched for pull requests [default: ~/.cache/review/trees]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Pull requests")]
    pub(crate) cache_dir: Option<PathBuf>,
    /// The size in bytes to which the cache of fetched code is trimmed [default: 2147483648]
    #[arg(long, global = true, value_name = "N", help_heading = "Pull requests")]
    pub(crate) cache_max_bytes: Option<u64>,
}

/// The values of `--reviewer`.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub(crate) enum ReviewerKind {
    #[default]
    Checks,
    Command,
    Openai,
    Anthropic,
    Claude,
    Codex,
}

/// The values of `--sandbox`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum SandboxKind {
    Bubblewrap,
    Container,
}

/// The values of `--forge`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum ForgeKind {
    Github,
    Gitlab,
    #[value(alias = "forgejo")]
    Gitea,
}

/// The values of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Markdown,
    Json,
    Sarif,
    Line,
    Rdjson,
    Gitlab,
    Html,
}

impl std::fmt::Display for ReviewerKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Parses a value of `--exempt-paths` into the name of a check and a glob.
fn exemption(text: &str) -> Result<(String, String), &'static str> {
    let (check, glob) = text
        .split_once([':', '='])
        .ok_or("name the check too, as in 'credentials: tests/keys/'")?;
    Ok((check.trim().into(), glob.trim().into()))
}
