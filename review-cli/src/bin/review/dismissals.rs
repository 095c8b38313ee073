//! `review dismiss`. Dismissals live in git's own folder, where no change can write.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::PathBuf,
};

use review_cli::git::Repository;
use review_core::finding::{Dismissal, Finding, Severity};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Exit, Failure, args::DismissArgs, output};

const VERSION: u32 = 1;
const DISMISSALS: &str = "dismissals.json";
/// The ids and severities that were reported lately, so that a dismissal covers what was seen.
const REPORTED: &str = "reported.json";
const MAX_REPORTED: usize = 5000;

pub(crate) fn run(args: DismissArgs) -> Exit {
    let store = Store::of(&Repository::from_env()?);
    let id = args.id.trim().to_ascii_lowercase();
    let _lock = store.lock()?;
    let mut dismissals = store.dismissals()?;
    let earlier = dismissals.extract_if(.., |dismissal| dismissal.id == id).count();
    let done = match args.reason {
        None if earlier == 0 => return Err(format!("{id} is not dismissed").into()),
        None => "counts again",
        Some(reason) if reason.trim().is_empty() => {
            return Err("--reason must say why the finding is wrong".into());
        }
        Some(reason) => {
            let reported = store
                .read::<(String, Severity)>(REPORTED)?
                .into_iter()
                .find(|(reported, _)| *reported == id);
            let (_, severity) = reported.ok_or(format!(
                "no review in this repository has reported {id}; copy the id from a report"
            ))?;
            dismissals.push(Dismissal::new(&id, severity, reason));
            "is dismissed until its code changes"
        }
    };
    store.write(DISMISSALS, dismissals)?;
    output::print(format!("{id} {done}.\n"))
}

pub(crate) struct Store {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    entries: Vec<T>,
}

impl Store {
    pub(crate) fn of(repository: &Repository) -> Self {
        Self { folder: repository.common_dir().join("review") }
    }

    pub(crate) fn dismissals(&self) -> Result<Vec<Dismissal>, Failure> {
        self.read(DISMISSALS)
    }

    pub(crate) fn remember(&self, findings: &[Finding]) -> Result<(), Failure> {
        if findings.is_empty() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut seen = HashSet::new();
        let reported = findings
            .iter()
            .map(|finding| (finding.id.clone(), finding.severity))
            .chain(self.read(REPORTED)?);
        self.write(
            REPORTED,
            reported.filter(|(id, _)| seen.insert(id.clone())).take(MAX_REPORTED).collect(),
        )
    }

    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::create(self.folder.join("store.lock"))?;
        lock.lock().map(|()| lock)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, Failure> {
        let file = self.folder.join(name);
        let stored = match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            text => text.and_then(|text| {
                Ok(serde_json::from_str::<Stored<T>>(text.trim_start_matches('\u{feff}'))?)
            }),
        };
        match stored {
            Ok(Stored { version: VERSION, entries }) => Ok(entries),
            Ok(_) => Err(format!("{} was written by a later release", file.display()).into()),
            Err(error) => {
                Err(format!("cannot read {}: {error}. Mend or remove it", file.display()).into())
            }
        }
    }

    fn write<T: Serialize>(&self, name: &str, entries: Vec<T>) -> Result<(), Failure> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::Write::write_all(
            &mut file,
            &serde_json::to_vec_pretty(&Stored { version: VERSION, entries })?,
        )?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }
}
