//! The manual: the guide's commands, every link, and the table of blockers.

use std::path::{Path, PathBuf};

use super::*;

fn page(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

/// The guide's fenced blocks in `language`.
fn blocks(language: &str) -> Vec<String> {
    let guide = fs::read_to_string(page("docs/guide.md")).unwrap();
    let blocks = guide.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

fn shell(place: &Repo, script: &str, programs: &Path) -> Command {
    let mut shell = place.command("sh");
    shell.current_dir(place.outside("home")).args(["-exc", script]);
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    shell
}

/// Runs all that follows the installation, with the `review` in `programs`.
fn follow_the_guide(place: &Repo, programs: &Path) {
    let (server, _) = model(|request| match request.text() {
        text if text.contains("no review is wanted") => Say::text("Yes, before the first item."),
        text if !text.contains("cart.py") => Say::call(&request.tools()[0], json!({})),
        text if text.contains("if prices else 0") || !text.contains("len(prices)") => {
            Say::findings(request, json!([]))
        }
        _ => Say::findings(
            request,
            json!([{
                "path": "cart.py", "line": 2, "severity": "high", "quote": "sum(prices) / len(prices)",
                "body": "An empty cart divides by zero.",
                "suggestion": "    return sum(prices) / len(prices) if prices else 0",
            }]),
        ),
    });
    let script = blocks("sh")[1..].concat().replace("http://localhost:11434/v1", &server.url());
    let script = script.replace("# exits with 1", "&& exit 9 || [ $? = 1 ]");
    let mut ran = Ran::of(&mut shell(place, &script, programs)).exits(0);
    for shown in blocks("text") {
        ran = ran.says(shown.trim_end());
    }
    let is_layer = |line: &str| {
        line.starts_with(|c: char| c.is_ascii_digit()) && line.contains("review/SKILL.md")
    };
    assert!(ran.stdout.lines().any(is_layer), "{}", ran.stdout);
    ran.says("Yes, before the first item.");
    assert!(server.requests().last().unwrap().text().contains("Money is whole cents."));
}

#[test]
fn the_guide_can_be_followed() {
    follow_the_guide(&Repo::new(), Path::new(env!("CARGO_BIN_EXE_review")).parent().unwrap());
}

#[test]
#[ignore = "builds a release of the last commit, which takes minutes"]
fn the_guide_can_be_followed_from_its_installation() {
    let place = Repo::new();
    let url = format!("file://{}", page("").canonicalize().unwrap().display());
    // Cargo needs its own settings, and no reviewer runs here.
    let mut install = Command::new("sh");
    install.args(["-ec", &blocks("sh")[0].replace("URL", &url)]).current_dir(place.outside("home"));
    Ran::of(install.env("CARGO_INSTALL_ROOT", place.outside("installed"))).exits(0);
    follow_the_guide(&place, &place.outside("installed/bin"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let folders = ["docs", "docs/tasks", "docs/reference", "docs/design"].map(page);
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = entries.map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.is_file()).chain([page("README.md")]) {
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
