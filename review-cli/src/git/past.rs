//! Reads a repository's history for a backtest: the log, what each commit changed, and each commit as it was
//! in its time.

use std::sync::Arc;

use gix::{ObjectId, url::Scheme};
use review_core::{
    change::{CommitId, Entry, Pins, Side, Sides},
    flow::CaseSources,
    insight::cases::{self, Case, CaseList, CommitReader, ListedCase, LoggedCommit, Search},
    source::{Snapshot, SourceError},
};

use super::{
    GitSource, Repository, Result,
    file::{Delta, File},
    ids::{commit_id, object_id},
    pins::Pinned,
    request::no_commit,
    unreadable,
    worker::Worker,
};

/// The number of commits that are searched, from the newest.
const MAX_COMMITS: usize = 200_000;
/// The length to which a commit's message is cut, in bytes.
const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// A file larger than this is not source code that a person wrote, so its lines are not counted.
const MAX_FILE_BYTES: usize = 2 << 20;
/// Renames are looked for only in a commit that changes at most this many files, because the search for them
/// compares every added file with every deleted one.
const MAX_FILES_FOR_RENAMES: usize = 200;

/// The history of one branch, from which a [`Backtest`](review_core::flow::Backtest) takes its cases. Create
/// it with [`Repository::history`].
///
/// ```no_run
/// use review_cli::{TokioTimer, endpoint::Anthropic, git::Repository};
/// use review_core::{Review, flow::{Backtest, Configuration}, insight::cases::Search, reviewer::ToolLoop};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let history = Repository::open(".")?.history(None).await?;
/// let cases = history.find_cases(Search::default()).await?.cases;
///
/// let model = ToolLoop::new(Anthropic::new("MODEL")?.api_key("KEY"));
/// let review = Review::without_source(TokioTimer::new()).reviewer(model);
/// let backtest = Backtest::new(review.clone(), history.today())
///     .configuration(Configuration::new("ours", review));
/// println!("{}", backtest.run(&history.sources(cases).await?).await?.to_text());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct History {
    repository: Repository,
    tip: CommitId,
}

impl Repository {
    /// Returns the history that ends at `base`. Without a `base`, it ends at the default branch, or at `HEAD`
    /// if there is no such branch.
    pub async fn history(&self, base: Option<&str>) -> Result<History> {
        let base = base.map(String::from);
        let tip = self.work(move |worker| match base {
            Some(base) => worker.resolve("base", &base),
            None => worker
                .default_base()
                .map(|it| it.tip)
                .or_else(|_| worker.head()?.ok_or_else(no_commit)),
        });
        Ok(History { repository: self.clone(), tip: commit_id(tip.await?)? })
    }
}

impl History {
    /// Searches the newest 200,000 commits for regressions, and for as many ordinary commits. See
    /// [`cases::find`].
    pub async fn find_cases(&self, mut search: Search) -> Result<CaseList> {
        let (tip, web_url) = (object_id(&self.tip), self.web_url());
        let project = web_url.as_deref().and_then(|url| url.splitn(4, '/').nth(3));
        search.project = search.project.or(project.map(Into::into));
        let found = self
            .repository
            .work(move |worker| cases::find(&worker.full_log(tip)?, worker, &search));
        Ok(CaseList::new(found.await?, web_url))
    }

    /// Resolves the commits of cases that a person listed.
    pub async fn resolve_cases(&self, listed: Vec<ListedCase>) -> Result<CaseList> {
        let cases = self.repository.work(move |worker| {
            let mut cases = Vec::<Case>::new();
            let resolve = |role, name: &String| commit_id(worker.resolve(role, name)?);
            for ListedCase { kind, commit, fix, paired_with, .. } in &listed {
                let fix = fix.as_ref().map(|fix| resolve("fix", fix)).transpose()?;
                let mut case = Case::new(*kind, resolve("commit", commit)?, fix);
                let id = object_id(&case.commit);
                if cases.iter().any(|earlier| earlier.commit == case.commit) {
                    return Err(SourceError::Precondition(format!("{commit} is listed twice")));
                }
                if case.fix.as_ref().is_some_and(|fix| worker.is_ancestor(object_id(fix), id)) {
                    return Err(SourceError::Precondition(format!(
                        "the fix of {commit} is not later than it; name the commit first, and then its fix"
                    )));
                }
                case.paired_with = paired_with.as_ref().map(|it| resolve("commit", it)).transpose()?;
                case.subject = worker.commit(id)?.message.lines().next().unwrap_or_default().into();
                cases.push(case);
            }
            Ok(cases)
        });
        Ok(CaseList::new(cases.await?, self.web_url()))
    }

    /// Returns the sources of `cases`. Each source can read only its commit and that commit's first parent.
    pub async fn sources(&self, cases: Vec<Case>) -> Result<Vec<CaseSources>> {
        self.repository
            .work(move |worker| {
                let with_sources = |case: Case| {
                    let commit = worker.as_of_its_time(&case.commit)?;
                    let fix =
                        case.fix.as_ref().map(|fix| worker.as_of_its_time(fix)).transpose()?;
                    Ok(CaseSources::new(case, commit, fix))
                };
                cases.into_iter().map(with_sources).collect()
            })
            .await
    }

    /// Returns the newest commit of this history.
    pub fn tip(&self) -> &CommitId {
        &self.tip
    }

    /// Returns the files at the newest commit of this history.
    pub fn today(&self) -> Arc<dyn Snapshot> {
        self.repository.snapshot(Pins::new(self.tip.clone(), self.tip.clone(), self.tip.clone()))
    }

    /// Returns whether the clone lacks the older commits of this history.
    pub fn is_shallow(&self) -> bool {
        self.repository.local().is_shallow().unwrap_or(false)
    }

    /// Returns the address of the repository's web page, as far as the URL of `origin` tells it. A user name
    /// or a password in that URL is left out.
    fn web_url(&self) -> Option<String> {
        web_url_of(&self.repository.origin_url()?)
    }
}

/// Returns the address of the web page of the repository at the URL `remote`.
pub(super) fn web_url_of(remote: &str) -> Option<String> {
    let url = gix::url::parse(remote).ok()?;
    let (host, path) = (url.host()?, url.path.to_string());
    let (scheme, port) = match url.scheme {
        Scheme::Http | Scheme::Https => (url.scheme.as_str(), url.port),
        _ => ("https", None),
    };
    let port = port.map_or(String::new(), |port| format!(":{port}"));
    Some(format!("{scheme}://{host}{port}/{}", path.trim_matches('/').trim_end_matches(".git")))
}

impl Worker {
    /// Returns `tip` and its ancestors, up to [`MAX_COMMITS`].
    fn full_log(&self, tip: ObjectId) -> Result<Vec<LoggedCommit>> {
        let mut log = Vec::new();
        for info in self.git.rev_walk([tip]).all().map_err(unreadable)?.take(MAX_COMMITS) {
            self.check_cancelled()?;
            let commit = info.map_err(unreadable)?.object().map_err(unreadable)?;
            let parents =
                commit.parent_ids().map(|id| commit_id(id.detach())).collect::<Result<_>>()?;
            let message = commit.message_raw_sloppy();
            let message = String::from_utf8_lossy(&message[..message.len().min(MAX_MESSAGE_BYTES)]);
            // Old histories have commits with malformed dates. They count as very old.
            let time = commit.time().map_or(0, |time| time.seconds);
            log.push(LoggedCommit::new(commit_id(commit.id)?, parents, time, message));
        }
        Ok(log)
    }

    /// Returns a source that compares `commit` with its first parent, and takes nothing from any branch.
    fn as_of_its_time(&self, commit: &CommitId) -> Result<GitSource> {
        let id = object_id(commit);
        self.deepen_commit(id);
        let pinned = Pinned { warnings: Vec::new(), ..self.pin_commit(None, id)? };
        Ok(self.repository.commits().head(commit.as_str()).quiet().pinned(pinned))
    }
}

impl CommitReader for Worker {
    fn changed_files(&self, parent: &CommitId, commit: &CommitId) -> Result<Vec<Sides>> {
        self.check_cancelled()?;
        let mut deltas = self.compare(Some(object_id(parent)), Some(object_id(commit)))?;
        let may_rename =
            deltas.iter().any(|it| it.old.is_none()) && deltas.iter().any(|it| it.new.is_none());
        if may_rename && deltas.len() <= MAX_FILES_FOR_RENAMES {
            deltas = self.find_renames(deltas)?;
        }
        let sides = |Delta { path, old, new, renamed_from }| {
            let old =
                old.map(|old| Entry::new(renamed_from.unwrap_or_else(|| path.clone()), old.mode));
            Sides::new(old, new.map(|new| Entry::new(path, new.mode)))
        };
        Ok(deltas.into_iter().filter_map(sides).collect())
    }

    fn contents(
        &self,
        parent: &CommitId,
        commit: &CommitId,
        files: &[&Sides],
    ) -> Result<Vec<[Vec<u8>; 2]>> {
        let (old_root, new_root) =
            (self.root(Some(object_id(parent)))?, self.root(Some(object_id(commit)))?);
        let find = |root, entry: Option<&Entry>| {
            entry.map_or(Ok(None), |it| self.find_file(root, &it.path))
        };
        let versions = files.iter().map(|sides| {
            Ok([find(old_root, sides.entry(Side::Old))?, find(new_root, sides.entry(Side::New))?])
        });
        let versions = versions.collect::<Result<Vec<_>>>()?;
        self.fetch_files(versions.iter().flatten().flatten());
        let read = |file: &Option<File>| match file {
            Some(file) => self.content(file, MAX_FILE_BYTES).map(Into::into),
            None => Ok(Vec::new()),
        };
        let contents = versions.iter().map(|[old, new]| {
            match read(old).and_then(|old| Ok([old, read(new)?])) {
                Err(SourceError::TooLarge { .. }) => Ok(Default::default()),
                contents => contents,
            }
        });
        contents.collect()
    }
}
