//! Measures how the commands that read a history or a lockfile grow with ten times their usual input.

use std::{fmt::Write as _, fs, path::Path, process::Stdio};

use crate::{
    Result,
    history::{self, History},
    measure::{self, Cost},
    repository::Repository,
};

/// The usual number of regressions in a backtest.
const REGRESSIONS: usize = 20;
/// The history has this many commits for each regression.
const COMMITS_PER_REGRESSION: usize = 100;
/// The usual number of packages in a lockfile.
const PACKAGES: usize = 500;

/// A stand-in for a model. It reports nothing, confirms every regression, and proposes no rule.
const REVIEWER: &str = r###"case $(cat) in
*"## The existing guidance"*) echo '{"rules": []}' ;;
*"## The later commit"*) echo '{"defect": "It crashes.", "matches": []}' ;;
*) printf 'REVIEW_SUMMARY_BEGIN\nRead.\nREVIEW_SUMMARY_END\n```json\n[]\n```\n' ;;
esac"###;

pub(crate) fn print(review: &Path, scratch: &Path, exports: &Path, runs: u16) -> Result {
    let [small, large] = [1, 10].map(|factor| {
        let folder = tempfile::tempdir_in(scratch)?;
        Bench { review, folder: folder.path(), exports, runs }.costs(factor)
    });
    println!("| command | CPU ms | at 10n | growth | MiB | at 10n |");
    println!("|---|--:|--:|--:|--:|--:|");
    for ((name, small), (_, large)) in small?.into_iter().zip(large?) {
        println!(
            "| {name} | {} | {} | {:.1}x | {:.0} | {:.0} |",
            small.cpu.as_millis(),
            large.cpu.as_millis(),
            large.cpu.div_duration_f64(small.cpu),
            small.peak_mib,
            large.peak_mib,
        );
    }
    Ok(())
}

struct Bench<'a> {
    review: &'a Path,
    folder: &'a Path,
    /// The folder into which `review` exports a commit's files for the reviewer.
    exports: &'a Path,
    runs: u16,
}

impl Bench<'_> {
    /// Returns the cost of each command, at `factor` times the usual size.
    fn costs(&self, factor: usize) -> Result<[(&'static str, Cost); 4]> {
        let regressions = REGRESSIONS * factor;
        let commits = (regressions + 1) * COMMITS_PER_REGRESSION;
        let history = History { commits, named_every: COMMITS_PER_REGRESSION };
        let repo = self.repository("history")?;
        repo.import(|stream| history.write(stream))?;
        repo.git(&["switch", "--quiet", history::NAMED])?;

        let script = self.folder.join("reviewer.sh");
        fs::write(&script, REVIEWER)?;
        let (command, limit) = (format!("sh '{}'", script.display()), regressions.to_string());
        let model = ["--reviewer", "command", "--command", &command, "--format", "json"];
        let backtest = ["backtest", "--base", history::NAMED, "--limit", &limit];
        let list = [&backtest[..], &["--list"]].concat();
        let backtest = [&backtest[..], &model, &["--fresh"]].concat();
        let learn = ["learn", "--local", "--reconsider", "--base", history::NAMED];
        let learn = [&learn[..], &model].concat();

        let locked = self.with_lockfile(PACKAGES * factor)?;
        let prompt = ["prompt", "--base", "HEAD~"];
        Ok([
            ("backtest --list", self.cost(&repo, &list, ("says: Regressed in", regressions))?),
            ("backtest", self.cost(&repo, &backtest, ("\"caught\": false", regressions))?),
            ("learn", self.cost(&repo, &learn, ("\"new_lessons\"", 1))?),
            ("prompt, with a lockfile", self.cost(&locked, &prompt, ("package_0", 2))?),
        ])
    }

    fn repository(&self, name: &str) -> Result<Repository> {
        fs::create_dir(self.folder.join(name))?;
        Ok(Repository::at(&self.folder.join(name), self.folder))
    }

    /// Creates a Rust project that locks `packages`. Its last commit moves every package to a new version.
    fn with_lockfile(&self, packages: usize) -> Result<Repository> {
        let repo = self.repository("locked")?;
        repo.git(&["init", "--quiet"])?;
        let write = |name: &str, text: &str| fs::write(self.folder.join("locked").join(name), text);
        write("Cargo.toml", "[package]\nname = \"app\"\n[dependencies]\npackage_0 = \"1\"\n")?;
        for version in 0..2 {
            let mut lock = String::from(
                "version = 4\n\n[[package]]\nname = \"app\"\nversion = \"0.0.0\"\ndependencies = [\"package_0\"]\n",
            );
            for number in 0..packages {
                write!(
                    lock,
                    "\n[[package]]\nname = \"package_{number}\"\nversion = \"1.{version}.0\"\n\
                     source = \"registry+https://github.com/rust-lang/crates.io-index\"\n\
                     checksum = \"{:064x}\"\n",
                    2 * number + version
                )?;
            }
            write("Cargo.lock", &lock)?;
            write("main.rs", &format!("fn main() {{ package_0::start({version}); }}\n"))?;
            repo.commit_all("Step")?;
        }
        Ok(repo)
    }

    /// Returns the run that took the least CPU time. At least `expected` lines of the output must hold `text`.
    fn cost(
        &self,
        repo: &Repository,
        arguments: &[&str],
        (text, expected): (&str, usize),
    ) -> Result<Cost> {
        let (output, mut costs) = (self.folder.join("output"), Vec::new());
        for _ in 0..self.runs {
            let mut command = repo.command(self.review, arguments);
            command.env("TMPDIR", self.exports).stderr(Stdio::null());
            costs.push(measure::run(vec![vec![command]], &output)?);
            let found = measure::count(&output, text)?;
            if found < expected {
                return Err(format!("{arguments:?}: only {found} lines hold {text:?}").into());
            }
        }
        Ok(costs.into_iter().min_by_key(|cost| cost.cpu).unwrap_or_default())
    }
}
