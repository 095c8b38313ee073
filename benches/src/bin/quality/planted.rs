//! Turns `changes.txt`, whose first lines describe its format, into git repositories.

use std::{
    fmt::Write as _,
    io::Write as _,
    path::Path,
    process::{Command, Stdio},
};

use review_benches::Result;

use crate::score::{Case, Defect};

const CHANGES: &str = include_str!("changes.txt");

#[derive(Default)]
struct Planted<'a> {
    name: &'a str,
    message: &'a str,
    /// Each path, with its old and its new text.
    files: Vec<(&'a str, [String; 2])>,
    defects: Vec<Defect>,
}

/// A repository in `folder` for each change, with the branches `main` and `change`.
pub(crate) fn create(folder: &Path) -> Result<Vec<Case>> {
    let create = |(number, planted): (usize, Planted<'_>)| {
        // The name gives the defect away, so nothing that a reviewer can see has it.
        let repository = folder.join(number.to_string());
        std::fs::create_dir(&repository)?;
        git(&repository, &["init", "--quiet", "--initial-branch=empty"], "")?;
        git(&repository, &["fast-import", "--quiet"], &planted.history())?;
        let Planted { name, defects, .. } = planted;
        Ok(Case {
            name: name.into(),
            repository,
            base: "main".into(),
            head: "change".into(),
            defects,
        })
    };
    parse(CHANGES)?.into_iter().enumerate().map(create).collect()
}

fn parse(text: &str) -> Result<Vec<Planted<'_>>> {
    let mut changes = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some((name, message)) =
            line.strip_prefix("== ").and_then(|rest| rest.split_once(": "))
        {
            changes.push(Planted { name, message, ..Planted::default() });
            continue;
        }
        let added = changes.last_mut().and_then(|change: &mut Planted<'_>| change.add(line));
        added.ok_or_else(|| format!("changes.txt: {line:?} is out of place"))?;
    }
    Ok(changes)
}

impl<'a> Planted<'a> {
    fn add(&mut self, line: &'a str) -> Option<()> {
        if let Some(path) = line.strip_prefix("@ ") {
            self.files.push((path, Default::default()));
            return Some(());
        }
        let (path, texts) = self.files.last_mut()?;
        let (sign, code) = line.split_at_checked(1).unwrap_or((" ", ""));
        let sides = match sign {
            " " => 0..2,
            "-" => 0..1,
            "+" | "!" => 1..2,
            _ => return None,
        };
        texts[sides].iter_mut().for_each(|text| text.extend([code, "\n"]));
        if sign == "!" {
            let number = texts[1].lines().count() as u32;
            match self.defects.last_mut() {
                Some(last) if last.path == *path && last.lines[1] + 1 == number => {
                    last.lines[1] = number
                }
                _ => self.defects.push(Defect { path: (*path).into(), lines: [number; 2] }),
            }
        }
        Some(())
    }

    /// Both commits, for `git fast-import`. Their ids never vary, so answers can be replayed.
    fn history(&self) -> String {
        let mut stream = String::new();
        let commits = [("main", "Start", ""), ("change", self.message, "from refs/heads/main\n")];
        for (side, (branch, message, parent)) in commits.into_iter().enumerate() {
            let _ = write!(
                stream,
                "commit refs/heads/{branch}\ncommitter quality <quality@example.com> 0 +0000\ndata {}\n{message}\n{parent}",
                message.len()
            );
            for (path, texts) in self.files.iter().filter(|(_, texts)| !texts[side].is_empty()) {
                let _ = writeln!(
                    stream,
                    "M 100644 inline {path}\ndata {}\n{}",
                    texts[side].len(),
                    texts[side]
                );
            }
        }
        stream
    }
}

fn git(repository: &Path, arguments: &[&str], input: &str) -> Result {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let mut git = git.current_dir(repository).args(arguments).stdin(Stdio::piped()).spawn()?;
    git.stdin.take().ok_or("git has no input")?.write_all(input.as_bytes())?;
    if git.wait()?.success() { Ok(()) } else { Err(format!("git {arguments:?} failed").into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_give_both_sides_and_the_defects() {
        let changes =
            parse("== name: Message\n@ a.py\n kept\n-old\n!bad\n!worse\n+fine\n\n!also\n").unwrap();
        assert_eq!(changes[0].files[0].1, ["kept\nold\n\n", "kept\nbad\nworse\nfine\n\nalso\n"]);
        let lines: Vec<_> = changes[0].defects.iter().map(|defect| defect.lines).collect();
        assert_eq!(lines, [[2, 3], [6, 6]]);
        assert!(parse("== name: Message\n@ a.py\nunsigned\n").is_err());
    }

    #[test]
    fn every_built_in_change_becomes_a_repository() {
        let folder = tempfile::tempdir().unwrap();
        let cases = create(folder.path()).unwrap();
        assert_eq!(cases.len(), 20);
        for case in cases {
            assert_eq!(case.defects.is_empty(), case.name.starts_with("clean-"), "{}", case.name);
        }
    }
}
