//! How the CPU time of the changes that are hardest to diff grows, beside git's.

use std::{fs, path::Path};

use crate::{
    Result, measure,
    repository::{self, MARK, Repository},
};

/// The files before or after, for a change of so many generated files' worth.
type Shape = fn(usize, bool) -> Vec<(String, String)>;

/// Each with its smaller size, and what the prompt must say of it.
const SHAPES: [(&str, usize, Shape, &str); 4] = [
    ("lines of a rewritten file", 300, one_rewritten, "all.zig (modified"),
    ("rewritten files", 300, rewritten, "0.zig (modified"),
    ("edited files that move", 300, |files, after| moved(files, after, ""), "(renamed from"),
    // 1,000 is the most that git compares each with each.
    ("edited files with new names", 100, |files, after| moved(files, after, "n"), "(renamed from"),
];

pub(crate) fn print(review: &Path, scratch: &Path, runs: u16) -> Result {
    let output = scratch.join("output");
    // The least milliseconds of CPU, ours and git's.
    let cost = |shape: Shape, size, proof| {
        let folder = tempfile::tempdir_in(scratch)?;
        let repo = Repository::at(folder.path(), scratch);
        repo.git(&["init", "--quiet"])?;
        for after in [false, true] {
            repo.git(&["rm", "-r", "--quiet", "--ignore-unmatch", "."])?;
            for (path, text) in shape(size, after) {
                let path = folder.path().join(path);
                fs::create_dir_all(path.parent().ok_or("a file has no folder")?)?;
                fs::write(path, text)?;
            }
            repo.commit_all("Step")?;
        }
        repo.git(&["repack", "-adq"])?;
        let cpu = |command| {
            Result::Ok(measure::run(vec![vec![command]], &output)?.cpu.as_secs_f64() * 1e3)
        };
        let (mut ours, mut git) = (f64::MAX, f64::MAX);
        for _ in 0..runs {
            let prompt = ["prompt", "--base", "HEAD~", "--max-parts", "100"];
            ours = ours.min(cpu(repo.command(review, &prompt))?);
            if measure::count(&output, proof)? == 0 {
                return Err(format!("the prompt lacks {proof:?}").into());
            }
            git = git.min(cpu(repo.command("git", &["diff", "HEAD~", "HEAD"]))?);
        }
        Result::Ok([ours, git])
    };

    // Starting up would flatter whoever is slower at it.
    let floor = cost(|_, after| vec![("a".into(), repository::content(0, after))], 1, MARK)?;
    println!("CPU ms above a change of one file, which takes {floor:.1?}");
    println!("| ten times the | review | at 10n | growth | git | at 10n | growth |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, size, shape, proof) in SHAPES {
        let (small, large) = (cost(shape, size, proof)?, cost(shape, 10 * size, proof)?);
        let cells = [0, 1].map(|side| {
            let (small, large) = (small[side] - floor[side], large[side] - floor[side]);
            format!("{small:.1} | {large:.1} | {:.1}x", large / small)
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

fn one_rewritten(files: usize, after: bool) -> Vec<(String, String)> {
    vec![("all.zig".into(), rewritten(files, after).into_iter().map(|(_, text)| text).collect())]
}

/// Only braces and blank lines stay.
fn rewritten(files: usize, after: bool) -> Vec<(String, String)> {
    let first = if after { files } else { 0 };
    let file = |file| (format!("{file}.zig"), repository::content(first + file, false));
    (0..files).map(file).collect()
}

fn moved(files: usize, after: bool, new_prefix: &str) -> Vec<(String, String)> {
    let start = if after { format!("new/{new_prefix}") } else { "old/".into() };
    let file = |file| (format!("{start}{file}.zig"), repository::content(file, after));
    (0..files).map(file).collect()
}
