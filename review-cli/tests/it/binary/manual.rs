//! The manual: its examples and their output, every link, and the table of blockers.

use std::path::{Path, PathBuf};

use super::*;

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

/// A script from the manual, and the output that the manual shows for it.
struct Example {
    /// The heading above the script.
    section: String,
    script: String,
    shown: String,
}

/// Returns the examples on a page. An example is an `sh` block with the `text` block that follows it, or a
/// `$` line of a `console` block with the lines below it.
fn examples(name: &str) -> Vec<Example> {
    let (mut examples, mut section) = (Vec::<Example>::new(), "");
    let text = fs::read_to_string(page(name)).unwrap();
    for (index, part) in text.split("```").enumerate() {
        let example = |script: &str, shown: &str| Example {
            section: section.into(),
            script: script.into(),
            shown: shown.into(),
        };
        match part.split_once('\n') {
            _ if index % 2 == 0 => {
                section =
                    part.lines().rev().find_map(|it| it.strip_prefix("## ")).unwrap_or(section)
            }
            Some(("sh", script)) => examples.push(example(script, "")),
            Some(("text", shown)) => examples.last_mut().unwrap().shown.push_str(shown),
            Some(("console", session)) => {
                let commands = session.split("$ ").filter_map(|it| it.split_once('\n'));
                examples.extend(commands.map(|(script, shown)| example(script, shown)));
            }
            _ => {}
        }
    }
    examples
}

/// The rule that the guide and the page on rules put into a skill.
const RULE: &str = "Money is whole cents.";

/// Plays the model of the manual. It objects to a float only if its prompt contains [`RULE`].
fn answer(request: &Received) -> Say {
    let report = |body: &str, suggestion: &str| {
        let finding = json!({
            "path": "cart.py", "line": 2, "severity": "high", "quote": "sum(prices) / len(prices)",
            "body": body, "suggestion": format!("    return {suggestion} if prices else 0"),
        });
        Say::findings(request, json!([finding]))
    };
    match request.text() {
        text if text.contains("no review is wanted") => Say::text("Yes, before the first item."),
        text if !text.contains("cart.py") => Say::call(&request.tools()[0], json!({})),
        text if text.contains("sum(prices) // len(prices)") => Say::findings(request, json!([])),
        text if !text.contains("if prices else 0") => {
            report("An empty cart divides by zero.", "sum(prices) / len(prices)")
        }
        text if text.contains(RULE) => report(
            "The mean is a float, but money must be whole cents.",
            "sum(prices) // len(prices)",
        ),
        _ => Say::findings(request, json!([])),
    }
}

/// Someone who follows the manual in a new home folder, with a scripted model in place of Ollama.
struct Reader {
    place: Repo,
    /// The folder that contains `review`.
    programs: PathBuf,
    server: ModelServer,
}

impl Reader {
    fn new() -> Self {
        let programs = Path::new(env!("CARGO_BIN_EXE_review")).parent().unwrap().into();
        Self { place: Repo::new(), programs, server: ModelServer::answering(answer) }
    }

    /// Returns a reader who has followed the guide up to, but not including, `section`.
    fn before(section: &str) -> Self {
        let (reader, guide) = (Self::new(), examples("docs/guide.md"));
        reader.follow(&guide[1..guide.iter().position(|it| it.section == section).unwrap()]);
        reader
    }

    /// The guide's repository.
    fn shop(&self) -> PathBuf {
        self.place.outside("home/shop")
    }

    /// Runs `script` and returns its stdout and stderr, interleaved. Each command must succeed, unless it
    /// ends with a comment that names another exit code.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let script = script
            .replace("http://localhost:11434/v1", &self.server.url())
            .replace("# exits with ", "&& exit 9 || test $? = ");
        let folder = Some(self.shop()).filter(|it| it.exists());
        let path = format!("{}:{}", self.programs.display(), std::env::var("PATH").unwrap());
        let mut shell = self.place.command("sh");
        shell.current_dir(folder.unwrap_or_else(|| self.place.outside("home"))).env("PATH", path);
        let ran = Ran::of(shell.args(["-ec", &format!("exec 2>&1\n{script}")]));
        assert_eq!(ran.code, 0, "{script}\n{}", ran.stdout);
        ran.stdout
    }

    /// Runs each example, and checks that it prints what the manual shows. Three dots stand for any text.
    #[track_caller]
    fn follow(&self, examples: &[Example]) {
        assert!(examples.iter().any(|example| !example.shown.is_empty()));
        for Example { script, shown, .. } in examples {
            let output = self.run(script);
            let mut rest = output.as_str();
            for piece in shown.split("...").map(str::trim) {
                let Some((_, after)) = rest.split_once(piece) else {
                    panic!("{script}\ndid not print {piece:?}, but:\n{output}")
                };
                rest = after;
            }
        }
    }

    /// Follows all of the guide after the installation.
    fn follow_the_guide(&self) {
        self.follow(&examples("docs/guide.md")[1..]);
        for file in [".github/workflows", ".gitlab", ".gitea/workflows"] {
            let job = fs::read_to_string(self.shop().join(file).join("review.yml")).unwrap();
            assert!(job.contains("anthropic") && !job.contains(&self.server.url()), "{job}");
        }
    }
}

#[test]
fn the_guide_can_be_followed() {
    Reader::new().follow_the_guide();
}

#[test]
#[ignore = "builds a release of the last commit, which takes minutes"]
fn the_guide_can_be_followed_from_its_installation() {
    let mut reader = Reader::new();
    let url = format!("file://{}", page("").canonicalize().unwrap().display());
    let script = examples("docs/guide.md")[0].script.replace("URL", &url);
    // Cargo needs its own settings, and no reviewer runs here.
    let mut install = Command::new("sh");
    install.args(["-ec", &script]).current_dir(reader.place.outside("home"));
    Ran::of(install.env("CARGO_INSTALL_ROOT", reader.place.outside("installed"))).exits(0);
    reader.programs = reader.place.outside("installed/bin");
    reader.follow_the_guide();
}

#[test]
fn the_guides_skill_turns_a_pass_into_a_failure_of_the_same_commit() {
    let section = "Change a review with a skill";
    let (reader, mut guide) = (Reader::before(section), examples("docs/guide.md"));
    guide.retain(|example| example.section == section);
    let [before, after] = &guide[..] else { panic!("the section should have two examples") };
    let has_rule = || reader.server.requests().last().unwrap().text().contains(RULE);
    let head = reader.run("git rev-parse HEAD");

    assert!(reader.run(&before.script).contains("PASS") && !has_rule());
    assert!(reader.run(&after.script).contains("NEEDS_FIXES") && has_rule());
    assert_eq!(reader.run("git rev-parse HEAD"), head);
}

#[test]
fn the_readme_shows_real_output() {
    let (reader, mut readme) = (Reader::before("Act on a finding"), examples("README.md"));
    reader.run("mkdir .review; echo 'excluded_paths: [cart.py]' > .review/config.yaml");
    reader.run("git add .; git commit -m 'Exclude the cart'");
    readme.retain(|example| !example.shown.is_empty());
    reader.follow(&readme);
}

#[test]
fn the_page_on_rules_can_be_followed() {
    Reader::before("Change a review with a skill").follow(&examples("docs/tasks/write-rules.md"));
}

#[test]
fn the_page_on_the_hook_can_be_followed() {
    let reader = Reader::before("Act on a finding");
    reader.run(
        "git init --bare ../shop.git; git remote add origin ../shop.git; git push origin main",
    );
    reader.follow(&examples("docs/tasks/before-a-push.md"));
}

#[test]
fn the_page_on_coding_agents_opens_with_real_output() {
    Reader::before("Add a model").follow(&examples("docs/tasks/coding-agents.md")[..1]);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let folders = ["docs", "docs/tasks", "docs/reference", "docs/design"].map(page);
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = entries.map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.is_file()).chain(["README.md", "CHANGELOG.md"].map(page)) {
        let Ok(text) = fs::read_to_string(&page) else { continue };
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(target).unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let headings =
                target.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
            let mut anchors = headings.map(|(_, heading)| {
                heading.to_lowercase().replace(' ', "-").replace(['`', '\'', ','], "")
            });
            assert!(anchor.is_empty() || anchors.any(|it| it == anchor), "{page:?}: {link}");
        }
    }
}

#[test]
fn every_cause_of_a_block_has_its_advice() {
    let table = fs::read_to_string(page("docs/reference/blockers.md")).unwrap();
    let source = fs::read_to_string(page("review-core/src/report/cause.rs")).unwrap();
    let causes = Vec::from_iter(
        source.lines().filter_map(|line| line.split_once(" = \"")?.1.split('"').next()),
    );
    assert!(causes.len() > 20);
    for cause in causes {
        assert!(table.contains(&format!("`{cause}`")), "{cause}");
    }
}
