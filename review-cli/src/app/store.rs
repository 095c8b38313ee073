//! Stores recently reported findings, and dismissals (a user's decisions that a finding should not count).
//! Both are in the git directory, where a change under review cannot write.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::PathBuf,
};

use review_core::{
    Outcome,
    finding::{Dismissal, DismissalKind, Finding, Severity},
    text,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Error, ids};
use crate::git::{GitSource, Repository};

/// The version of the JSON format in `Stored`. A file with another version is rejected.
const VERSION: u32 = 1;
const DISMISSALS_FILE: &str = "dismissals.json";
/// The file with the ids and severities of recently reported findings. A dismissal records the severity from
/// this file, so that the finding counts again if a later review rates it as more severe.
const REPORTED_FILE: &str = "reported.json";
/// The number of recently reported findings that are remembered, and so can be dismissed by id.
const MAX_REPORTED: usize = 5000;
/// The length to which a finding's body is cut before it is stored.
const MAX_TEXT_CHARS: usize = 1000;

/// A repository's local record of reported and dismissed findings.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
}

/// The JSON format of both the dismissals file and the file of reported findings.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    entries: Vec<T>,
    /// The findings that `entries` refer to. They are used to recognize a defect that a later review reports
    /// with a different code excerpt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
}

impl Store {
    /// Returns the store of `repository`. All work trees of a repository share one store.
    pub fn of(repository: &Repository) -> Self {
        Self { folder: repository.common_dir().join("review") }
    }

    /// Adds the stored dismissals to `source`, so that a review of `source` does not count the dismissed
    /// findings.
    pub fn attach_dismissals(&self, source: GitSource) -> Result<GitSource, Error> {
        let Stored { entries, findings, .. } = self.read(DISMISSALS_FILE)?;
        Ok(source.dismissals(entries).closed_findings(findings))
    }

    /// Records the findings in `outcome`, so that they can later be dismissed by id.
    ///
    /// Findings from a run with `--work-tree-guidance` are not recorded. Such a run only tries out unmerged
    /// review rules, but dismissing its findings would also affect real reviews.
    pub fn record_findings(&self, outcome: &Outcome) -> Result<(), Error> {
        let shown = Vec::from_iter(
            outcome.findings.iter().chain(&outcome.incomplete_findings).map(abridged),
        );
        if shown.is_empty() || outcome.work_tree_guidance {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut reported = self.read(REPORTED_FILE)?;
        reported
            .entries
            .splice(..0, shown.iter().map(|finding| (finding.id.clone(), finding.severity)));
        reported.findings.splice(..0, shown);
        deduplicate_and_truncate(&mut reported.entries, |(id, _)| id);
        deduplicate_and_truncate(&mut reported.findings, |finding| &finding.id);
        self.write(REPORTED_FILE, &reported)
    }

    /// Dismisses the finding `id` and the duplicates that were grouped with it, and returns the full id.
    ///
    /// `id` may be a unique prefix. The dismissal applies up to the severity at which the finding was last
    /// reported.
    pub fn dismiss(&self, id: &str, kind: DismissalKind, reason: &str) -> Result<String, Error> {
        let _lock = self.lock()?;
        let reported = self.read::<(String, Severity)>(REPORTED_FILE)?;
        let id =
            &ids::complete(id, reported.entries.iter().map(|(id, _)| &**id))?.unwrap_or(id.into());
        let mut dismissals = self.dismissals_without(id)?;
        let (_, severity) =
            reported.entries.into_iter().find(|(reported, _)| reported == id).ok_or(format!(
                "no review in this repository has reported {id}; copy the id from a report"
            ))?;
        let dismiss = |id: &str, severity| {
            let mut dismissal = Dismissal::new(id, severity, reason);
            dismissal.kind = kind;
            dismissal
        };
        dismissals.entries.push(dismiss(id, severity));
        let finding = reported.findings.into_iter().find(|finding| finding.id == *id);
        let grouped = finding.iter().flat_map(|finding| finding.ungrouped().into_iter().skip(1));
        dismissals.entries.extend(grouped.map(|other| dismiss(&other.id, other.severity)));
        dismissals.findings.extend(finding);
        self.write(DISMISSALS_FILE, &dismissals).map(|()| id.clone())
    }

    /// Returns all dismissals, oldest first. Each comes with the dismissed finding, if that finding was
    /// stored.
    pub fn dismissals(&self) -> Result<Vec<(Dismissal, Option<Finding>)>, Error> {
        let Stored { entries, findings, .. } = self.read::<Dismissal>(DISMISSALS_FILE)?;
        let findings = findings.iter().flat_map(Finding::ungrouped);
        let mut findings: HashMap<_, _> = findings.map(|it| (it.id.clone(), it)).collect();
        let with_finding = |dismissal: Dismissal| {
            let finding = findings.remove(&dismissal.id);
            (dismissal, finding)
        };
        Ok(entries.into_iter().map(with_finding).collect())
    }

    /// Removes the dismissal of the finding `id`, and returns the full id. `id` may be a unique prefix.
    pub fn undismiss(&self, id: &str) -> Result<String, Error> {
        let _lock = self.lock()?;
        let dismissed = self.read::<Dismissal>(DISMISSALS_FILE)?.entries;
        let id = ids::complete(id, dismissed.iter().map(|dismissal| &*dismissal.id))?
            .ok_or(format!("{id} is not dismissed"))?;
        self.write(DISMISSALS_FILE, &self.dismissals_without(&id)?).map(|()| id)
    }

    /// Reads the dismissals, leaving out those of the finding `id` and of the duplicates grouped with it.
    fn dismissals_without(&self, id: &str) -> Result<Stored<Dismissal>, Error> {
        let mut stored = self.read::<Dismissal>(DISMISSALS_FILE)?;
        let group = stored
            .findings
            .extract_if(.., |finding| finding.id == id)
            .flat_map(|finding| finding.ungrouped());
        let ids: HashSet<_> = group.map(|member| member.id).chain([id.into()]).collect();
        stored.entries.retain(|dismissal| !ids.contains(&dismissal.id));
        Ok(stored)
    }

    fn lock(&self) -> io::Result<fs_err::File> {
        super::files::lock(&self.folder.join("store.lock"))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Stored<T>, Error> {
        let file = self.folder.join(name);
        let stored = match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Ok(Stored { version: VERSION, entries: Vec::new(), findings: Vec::new() })
            }
            text => text.and_then(|text| {
                Ok(serde_json::from_str::<Stored<T>>(text.trim_start_matches('\u{feff}'))?)
            }),
        };
        match stored {
            Ok(stored) if stored.version == VERSION => Ok(stored),
            Ok(_) => Err(format!("{} was written by a later release", file.display()).into()),
            Err(error) => {
                Err(format!("cannot read {}: {error}. Fix or remove it", file.display()).into())
            }
        }
    }

    fn write<T: Serialize>(&self, name: &str, stored: &Stored<T>) -> Result<(), Error> {
        let json = serde_json::to_vec_pretty(stored).map_err(io::Error::from)?;
        Ok(super::files::write_atomically(&self.folder.join(name), &json)?)
    }
}

/// Returns a shortened copy of `finding`, with only the data needed to recognize it in a later review.
fn abridged(finding: &Finding) -> Finding {
    let cut = |text: &str| text::cut(text, MAX_TEXT_CHARS).into_owned();
    let mut short =
        Finding::new(finding.path.clone(), finding.line, finding.severity, cut(&finding.body));
    (short.id, short.role, short.side) = (finding.id.clone(), finding.role.clone(), finding.side);
    (short.end_line, short.code) = (finding.end_line, finding.code.clone());
    short.commit.clone_from(&finding.commit);
    short.also = finding.also.iter().filter(|it| it.place.is_some()).cloned().collect();
    short.also.iter_mut().for_each(|it| (it.body, it.assessment) = (cut(&it.body), None));
    short
}

/// Keeps the first item with each id, and at most [`MAX_REPORTED`] items. `items` must be ordered newest
/// first.
fn deduplicate_and_truncate<T>(items: &mut Vec<T>, id: impl Fn(&T) -> &String) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(id(item).clone()));
    items.truncate(MAX_REPORTED);
}
