//! Runs the `review` binary and plain git in turn on a generated repository, and prints how
//! they compare.
//!
//! ```sh
//! cargo build --release -p review-cli -p review-benches && target/release/ratios
//! ```

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "printing is this program's job")]

mod commands;
mod growth;
mod history;
mod large;
mod library;
mod measure;
mod repository;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use clap::{Parser, Subcommand};
use measure::{Cost, Pipeline};
use repository::{FILES, MARK, NEEDLE, NEEDLES, Repository};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compares review with plain git. Ratios are medians over pairs of runs; below 1, review wins.
#[derive(Parser)]
struct Options {
    /// Runs only the cases whose name contains this.
    #[arg(long, default_value = "")]
    only: String,
    /// How many times each side runs, after one run that warms the caches.
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    pairs: u16,
    /// Keeps the generated repository in this folder, and uses it again next time.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Where both sides export to.
    #[arg(long, default_value_os_t = env::temp_dir())]
    export_to: PathBuf,
    /// The binary to measure [default: the one beside this program].
    #[arg(long)]
    review: Option<PathBuf>,
    /// Measures a real change instead, with its context by syntax.
    #[arg(long, num_args = 3, value_names = ["REPOSITORY", "BASE", "HEAD"])]
    real: Vec<String>,
    /// Measures large files instead: excluded ones, a hard diff and a cancel.
    #[arg(long)]
    large: bool,
    /// Measures instead how rewrites and renames grow with ten times the size.
    #[arg(long)]
    growth: bool,
    /// Measures instead how `backtest`, `learn` and reading a lockfile grow with ten times the size.
    #[arg(long)]
    commands: bool,
    /// Measures instead how fast a backtest's cases are found in 20,000 commits.
    #[arg(long, conflicts_with = "real")]
    history: bool,
    #[command(subcommand)]
    job: Option<Job>,
}

/// What the library does and the binary has no command for, run as a process of its own.
#[derive(Subcommand)]
enum Job {
    #[command(hide = true)]
    Export { to: PathBuf },
    #[command(hide = true)]
    Search { pattern: String },
}

struct Case<'a> {
    name: String,
    target: f64,
    ours: Box<dyn Fn() -> Command + 'a>,
    /// Text that our output must hold, and how often: a fast wrong answer is no result.
    proof: (&'a str, usize),
    git: Box<dyn Fn() -> Vec<Pipeline> + 'a>,
}

fn main() -> Result {
    let options = Options::parse();
    match &options.job {
        Some(Job::Export { to }) => library::export(to),
        Some(Job::Search { pattern }) => library::search(pattern),
        None => compare(&options),
    }
}

fn compare(options: &Options) -> Result {
    let (scratch, exports) = (tempfile::tempdir()?, tempfile::tempdir_in(&options.export_to)?);
    let this = env::current_exe()?;
    let review = options
        .review
        .clone()
        .unwrap_or(this.with_file_name(format!("review{}", env::consts::EXE_SUFFIX)));
    let review = review
        .canonicalize()
        .map_err(|error| format!("{}: {error}; build review-cli", review.display()))?;
    if options.large {
        return large::print(&review, scratch.path());
    } else if options.growth {
        return growth::print(&review, scratch.path(), options.pairs);
    } else if options.commands {
        return commands::print(&review, scratch.path(), exports.path(), options.pairs);
    }
    let kept = options.keep.as_deref().unwrap_or(scratch.path());
    let repo = match options.real.first() {
        Some(folder) => Repository::at(folder.as_ref(), scratch.path()),
        None if options.history => {
            Repository::generated_in(kept, "history", |it| it.import(|to| history::LONG.write(to)))?
        }
        None => Repository::generated_in(kept, "repository", Repository::generate)?,
    };
    let (output, export) = (scratch.path().join("output"), exports.path().join("export"));

    let (subject, cases) = match &options.real[..] {
        [folder, base, head] => (folder.clone(), vec![real_case(&repo, &review, base, head)?]),
        _ if options.history => {
            (format!("{} commits", history::LONG.commits), history_cases(&repo, &review))
        }
        _ => (format!("{FILES} files"), cases(&repo, &review, &this, &export)),
    };

    println!("{subject}, {} pairs, {}", options.pairs, repo.git_version()?);
    println!(
        "| work | review ms | git ms | ratio (range) | target | CPU ratio | review MiB | git MiB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for case in cases.iter().filter(|case| case.name.contains(&options.only)) {
        let run = |pipelines| {
            fs::create_dir(&export)?;
            let cost = measure::run(pipelines, &output)?;
            fs::remove_dir_all(&export)?;
            Result::Ok(cost)
        };
        let mut pairs = Vec::new();
        for _ in 0..=options.pairs {
            let ours = run(vec![vec![(case.ours)()]])?;
            let (text, expected) = case.proof;
            let found = measure::count(&output, text)?;
            if found != expected {
                return Err(format!(
                    "{}: {found} lines of the output hold {text:?}, not {expected}",
                    case.name
                )
                .into());
            }
            pairs.push((ours, run((case.git)())?));
        }
        print_row(case, &pairs[1..]);
    }
    Ok(())
}

fn cases<'a>(
    repo: &'a Repository,
    review: &'a Path,
    this: &'a Path,
    export: &'a Path,
) -> Vec<Case<'a>> {
    let git = move |arguments: &[&str]| repo.command("git", arguments);
    let prompt = |files, target| {
        let branch = repository::branch(files);
        let (log, range) = (format!("main..{branch}"), format!("main...{branch}"));
        Case {
            name: format!("prompt, {files} changed files"),
            target,
            ours: Box::new(move || {
                repo.command(review, &["prompt", "--base", "main", "--head", &branch])
            }),
            proof: (MARK, files),
            git: Box::new(move || {
                vec![
                    vec![git(&["log", &log])],
                    vec![git(&["diff", "--name-only", &range])],
                    vec![git(&["diff", &range]), repo.command("sha256sum", &[])],
                ]
            }),
        }
    };
    let with = |mut command: Command, path: &Path| {
        command.arg(path);
        command
    };
    let dirty = repository::changed_paths(1000);
    vec![
        prompt(5, 0.9),
        prompt(1000, 0.7),
        Case {
            name: "snapshot, 1000 dirty files".into(),
            target: 1.25,
            ours: Box::new(move || repo.command(review, &["snapshot"])),
            proof: ("\"unstaged\": {", dirty.len()),
            git: Box::new(move || {
                let dirty: Vec<_> = dirty.iter().map(String::as_str).collect();
                vec![
                    vec![git(&["status", "--porcelain=v2", "-z"])],
                    vec![repo.command("sha256sum", &dirty)],
                ]
            }),
        },
        Case {
            name: "export".into(),
            target: 0.8,
            ours: Box::new(move || with(repo.command(this, &["export"]), export)),
            proof: ("complete", 1),
            git: Box::new(move || {
                vec![vec![
                    git(&["archive", "HEAD"]),
                    with(repo.command("tar", &["-x", "-C"]), export),
                ]]
            }),
        },
        Case {
            name: "search".into(),
            target: 0.8,
            ours: Box::new(move || repo.command(this, &["search", NEEDLE])),
            proof: (NEEDLE, NEEDLES),
            git: Box::new(move || vec![vec![git(&["grep", "-n", NEEDLE, "HEAD"])]]),
        },
    ]
}

fn history_cases<'a>(repo: &'a Repository, review: &'a Path) -> Vec<Case<'a>> {
    let case = |(branch, evidence)| Case {
        name: format!("backtest --list, {branch} causes"),
        target: 3.0,
        ours: Box::new(move || repo.command(review, &["backtest", "--list", "--base", branch])),
        proof: (evidence, history::REGRESSIONS),
        git: Box::new(move || vec![vec![repo.command("git", &["log", "--numstat", branch])]]),
    };
    [(history::NAMED, "says: Regressed in"), (history::UNNAMED, "says: Fix a crash")]
        .map(case)
        .into()
}

fn real_case<'a>(
    repo: &'a Repository,
    review: &'a Path,
    base: &'a str,
    head: &'a str,
) -> Result<Case<'a>> {
    let range = format!("{base}...{head}");
    let names = repo.called_names(&range)?;
    Ok(Case {
        name: format!("prompt, {} names", names.len()),
        target: 2.0,
        ours: Box::new(move || repo.command(review, &["prompt", "--base", base, "--head", head])),
        proof: ("## Definitions that the changed lines use", 1),
        git: Box::new(move || {
            let mut grep = vec!["grep", "-nwF"];
            grep.extend(names.iter().flat_map(|name| ["-e", name]).chain([head]));
            vec![
                vec![repo.command("git", &["diff", "-W", &range])],
                vec![repo.command("git", &grep)],
            ]
        }),
    })
}

fn print_row(case: &Case<'_>, pairs: &[(Cost, Cost)]) {
    let sorted = |figure: fn(&Cost, &Cost) -> f64| {
        let mut figures: Vec<_> = pairs.iter().map(|(ours, git)| figure(ours, git)).collect();
        figures.sort_by(f64::total_cmp);
        figures
    };
    let (middle, last) = (pairs.len() / 2, pairs.len() - 1);
    let ratios = sorted(|ours, git| ours.wall.div_duration_f64(git.wall));
    println!(
        "| {} | {:.1} | {:.1} | {:.2} ({:.2}-{:.2}) | {:.2}{} | {:.2} | {:.0} | {:.0} |",
        case.name,
        sorted(|ours, _| ours.wall.as_secs_f64() * 1e3)[middle],
        sorted(|_, git| git.wall.as_secs_f64() * 1e3)[middle],
        ratios[middle],
        ratios[0],
        ratios[last],
        case.target,
        if ratios[middle] > case.target { " MISSED" } else { "" },
        sorted(|ours, git| ours.cpu.div_duration_f64(git.cpu))[middle],
        sorted(|ours, _| ours.peak_mib)[last],
        sorted(|_, git| git.peak_mib)[last],
    );
}
