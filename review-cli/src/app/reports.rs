//! The last reports. They live in git's own folder, where no change can write.

use std::{io, path::PathBuf, time::SystemTime};

use fs_err as fs;
use review_core::{Outcome, change::Digest, finding::Finding};

use super::{
    Error,
    files::{lock, read_text, replace},
    ids,
};
use crate::git::Repository;

const MAX_REPORTS: usize = 30;
/// For all together. The newest stays, whatever its size.
const MAX_BYTES: u64 = 32 << 20;
const MAX_REPORT_BYTES: u64 = 256 << 20;

/// A work tree's last 30 reports, or as many as fit in 32 MiB.
#[derive(Clone, Debug)]
pub struct Reports {
    folder: PathBuf,
}

/// One of the [`Reports`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredReport {
    /// What people call it.
    pub id: String,
    /// When it was kept.
    pub time: SystemTime,
    /// The report.
    pub outcome: Outcome,
}

/// A file that is named `NUMBER-ID.json`. Numbers give the order, as a clock can be set back.
struct Entry {
    number: u64,
    id: String,
    file: PathBuf,
}

impl Reports {
    /// Those of `repository`'s work tree.
    pub fn of(repository: &Repository) -> Self {
        Self { folder: repository.git_dir().join("review/reports") }
    }

    /// Adds `outcome`, and drops the oldest to make room.
    pub fn keep(&self, outcome: &Outcome) -> Result<(), Error> {
        let _lock = lock(&self.folder.join("lock"))?;
        let (older, json) = (self.entries()?, outcome.to_json());
        let number = older.first().map_or(1, |newest| newest.number.saturating_add(1));
        let id = format!("{:.12}", Digest::of_chunks([&number.to_string(), &json]).to_string());
        replace(&self.folder.join(format!("{number}-{id}.json")), json.as_bytes())?;
        let mut bytes = json.len() as u64;
        for (count, entry) in (2..).zip(older) {
            bytes += fs::metadata(&entry.file)?.len();
            if count > MAX_REPORTS || bytes > MAX_BYTES {
                fs::remove_file(entry.file)?;
            }
        }
        Ok(())
    }

    /// The same, where a failure is only a warning in `outcome`. One that reviewed nothing, or
    /// only repeats a kept one, takes no room from those that were paid for. A verdict that was read from a
    /// pull request is kept, as its review may have run elsewhere.
    pub(crate) fn keep_or_warn(&self, outcome: &mut Outcome) {
        let repeats_a_kept_one = outcome.reused.is_some() && outcome.scope.cursor.is_none();
        let is_new = outcome.verdict.is_some() && !repeats_a_kept_one;
        if let Some(Err(error)) = is_new.then(|| self.keep(outcome)) {
            outcome.warnings.push(format!("the report could not be kept: {error}"));
        }
    }

    /// Returns the outcomes that [`Review::reuse`](review_core::Review::reuse) may use, newest first. The list
    /// ends at a report that cannot be read, because that report may be newer than the rest for the same code.
    pub fn reusable(&self) -> Vec<Outcome> {
        self.all().into_iter().flatten().map_while(Result::ok).map(|kept| kept.outcome).collect()
    }

    /// All of them, newest first. Each is read when its turn comes, and may turn out to be damaged.
    pub fn all(&self) -> Result<impl Iterator<Item = Result<StoredReport, Error>> + use<>, Error> {
        Ok(self.entries()?.into_iter().map(Entry::read))
    }

    /// What `id`, or a unique prefix of it, names: a report, or a finding with the newest report
    /// that has it. A damaged report hides no other.
    pub fn find(&self, id: &str) -> Result<(StoredReport, Option<Finding>), Error> {
        let (mut readable, mut damage) = (Vec::new(), String::new());
        for kept in self.all()? {
            match kept {
                Ok(kept) => readable.push(kept),
                Err(error) => damage = format!(" ({error})"),
            }
        }
        let named = || {
            readable.iter().flat_map(|kept| {
                let findings = kept.findings().map(move |found| (&*found.id, kept, Some(found)));
                findings.chain([(&*kept.id, kept, None)])
            })
        };
        let whole = ids::complete(id, named().map(|(id, ..)| id))?;
        let (_, kept, finding) = named().find(|(id, ..)| Some(*id) == whole.as_deref()).ok_or(
            format!("no kept report has the id {id}; copy one from a recent report{damage}"),
        )?;
        Ok((kept.clone(), finding.cloned()))
    }

    /// The same, where only a finding will do.
    pub fn finding(&self, id: &str) -> Result<(StoredReport, Finding), Error> {
        match self.find(id)? {
            (kept, Some(finding)) => Ok((kept, finding)),
            (kept, None) => {
                Err(format!("{} is a report; name one of its findings", kept.id).into())
            }
        }
    }

    /// The same, but from the newest report in which the finding has a suggestion, if one has. A pull
    /// request's record keeps no suggestions, so only the report that first had the finding does.
    pub(crate) fn suggestion(&self, id: &str) -> Result<(StoredReport, Finding), Error> {
        let (newest, finding) = self.finding(id)?;
        let suggests = |it: &&Finding| it.id == finding.id && it.suggestion.is_some();
        let with_suggestion = |kept: StoredReport| {
            let found = kept.findings().find(suggests)?.clone();
            Some((kept, found))
        };
        let older = match newest.outcome.scope.pull_request {
            Some(_) => self.all()?.flatten().find_map(with_suggestion),
            None => None,
        };
        Ok(older.unwrap_or((newest, finding)))
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        let mut entries = Vec::from_iter(files.iter().filter_map(|file| Entry::at(file.path())));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.number));
        Ok(entries)
    }
}

impl StoredReport {
    /// Why the finding `id` did not count, if it was set aside.
    pub(crate) fn withheld(&self, id: &str) -> Option<&str> {
        self.outcome.withheld.iter().find(|it| it.finding.id == id).map(|it| &*it.reason)
    }

    /// Every finding that has an id in it, whether or not it counts.
    fn findings(&self) -> impl Iterator<Item = &Finding> {
        let Outcome { findings, incomplete_findings, withheld, rounds, .. } = &self.outcome;
        let withheld = withheld.iter().map(|withheld| &withheld.finding);
        let repaired = rounds.iter().rev().flat_map(|round| &round.findings);
        findings.iter().chain(incomplete_findings).chain(withheld).chain(repaired)
    }
}

impl Entry {
    fn at(file: PathBuf) -> Option<Self> {
        let (number, id) = file.file_name()?.to_str()?.strip_suffix(".json")?.split_once('-')?;
        Some(Self { number: number.parse().ok()?, id: id.into(), file })
    }

    fn read(self) -> Result<StoredReport, Error> {
        let outcome = Outcome::from_json(&read_text(&self.file, MAX_REPORT_BYTES)?)
            .map_err(|error| format!("{}: {error}", self.file.display()))?;
        Ok(StoredReport { id: self.id, time: fs::metadata(&self.file)?.modified()?, outcome })
    }
}
