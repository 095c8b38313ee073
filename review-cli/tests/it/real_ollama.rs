//! A real Ollama on loopback. Its tiny model tests the wire, not the quality of a review.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use review_cli::{endpoint::OpenAi, git::Repository};
use review_core::{Review, report::BlockerCode, reviewer::ToolLoop};

use crate::support::{
    clock::{HOUR, NoPauses},
    memory::{Memory, assert_blocked},
    sandbox::{Sandbox, eventually},
};

const MODEL: &str = "tiny";
const CONTEXT_TOKENS: u64 = 4096;

struct Ollama {
    server: Child,
    address: String,
    _home: Sandbox,
}

impl Ollama {
    async fn start() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        let (program, weights) = (variable("REVIEW_TEST_OLLAMA"), variable("REVIEW_TEST_WEIGHTS"));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let home = Sandbox::new();
        let ollama = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command.args(arguments).current_dir(home.path("")).env_clear();
            command.env("HOME", home.path("home")).env("TMPDIR", home.path("tmp"));
            command.env("OLLAMA_HOST", &address).env("OLLAMA_NO_CLOUD", "1");
            command.env("OLLAMA_CONTEXT_LENGTH", CONTEXT_TOKENS.to_string());
            command
        };
        // More threads than free cores slow it down many times over.
        home.write(
            "Modelfile",
            &format!("FROM {weights}\nPARAMETER temperature 0\nPARAMETER num_thread 1\n"),
        );
        let mut create = ollama(&["create", MODEL]);
        let server =
            ollama(&["serve"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let started = Self { server, address, _home: home };

        eventually("Ollama", || TcpStream::connect(&started.address).is_ok()).await;
        let created = create.output().unwrap();
        assert!(created.status.success(), "{created:?}");
        started
    }

    fn reviewer(&self, output_tokens: u64) -> ToolLoop<OpenAi> {
        let model = OpenAi::new(MODEL).unwrap().endpoint(format!("http://{}/v1", self.address));
        ToolLoop::new(model.unwrap().max_output_tokens(output_tokens).idle_timeout(HOUR))
    }
}

impl Drop for Ollama {
    /// SIGTERM lets it end its model's process.
    fn drop(&mut self) {
        let _ = Command::new("kill").arg(self.server.id().to_string()).status();
        let _ = self.server.wait();
    }
}

/// The commit of this repository that has the shortest patch and touches Rust code.
fn smallest_commit() -> String {
    let git = |arguments: &[&str]| {
        let output =
            Command::new("git").args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output();
        String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
    };
    let commits = git(&["rev-list", "--min-parents=1", "--max-parents=1", "HEAD", "--", ":/*.rs"]);
    commits.lines().min_by_key(|commit| git(&["show", "--format=", commit]).len()).unwrap().into()
}

#[tokio::test]
#[ignore = "needs Ollama and a model; run `.ci/release ollama`"]
async fn a_small_commit_is_read_whole_and_a_shortened_prompt_blocks() {
    let (ollama, commit) = (Ollama::start().await, smallest_commit());
    let repository = Repository::open(env!("CARGO_MANIFEST_DIR")).unwrap();
    let source = repository.commits().base(format!("{commit}~")).head(commit);
    let outcome = Review::new(source, NoPauses::default())
        .reviewer(ollama.reviewer(300))
        .run()
        .await
        .unwrap();
    println!("{}", serde_json::to_string_pretty(&outcome).unwrap());
    // So small a model may well ramble, but the prompt must have arrived.
    assert!(
        outcome.blocker.as_ref().is_none_or(|blocker| blocker.code == BlockerCode::InvalidResult)
    );
    assert!(serde_json::json!(outcome.usage)["input_tokens"].as_u64().unwrap() > 500);

    let large = Memory::small().adding("big.rs", "let total = price + tax;\n".repeat(400));
    let outcome = large.review_on(NoPauses::default(), ollama.reviewer(1)).await;
    println!("{:?}", outcome.blocker);
    assert_blocked(&outcome, BlockerCode::Infrastructure, "shortened the prompt");
}
