//! Runs blocking gix work on threads outside the async executor, and cancels the work when its future is
//! dropped.

use std::{
    cell::RefCell,
    num::NonZero,
    panic::resume_unwind,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use gix::ObjectId;
use review_core::source::SourceError;

use super::{Repository, Result, folder::Folder, unreadable};

/// The maximum number of threads that one call of `Worker::flat_map_with` uses.
const MAX_THREADS: usize = 8;
/// The minimum number of items for each thread. Fewer items are finished faster than a thread can be started.
const MIN_ITEMS_PER_THREAD: usize = 8;

/// One thread's access to a repository.
pub(super) struct Worker {
    pub(super) repository: Repository,
    pub(super) git: gix::Repository,
    pub(super) cancelled: Arc<AtomicBool>,
    pub(super) last_folder: RefCell<LastFolder>,
}

/// The folder in which a worker last looked up a file. It is cached because the next file is usually in the
/// same folder.
#[derive(Default)]
pub(super) struct LastFolder {
    pub(super) root: Option<ObjectId>,
    pub(super) path: Vec<u8>,
    pub(super) folder: Arc<Folder>,
}

struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Repository {
    /// Runs `job` on a blocking thread. Dropping the future marks the job's worker as cancelled.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Worker) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let guard = CancelOnDrop(Arc::default());
        let (repository, cancelled) = (self.clone(), Arc::clone(&guard.0));
        let run = move || job(&Worker::new(repository, cancelled));
        tokio::task::spawn_blocking(run).await.map_err(unreadable)?
    }
}

impl Worker {
    fn new(repository: Repository, cancelled: Arc<AtomicBool>) -> Self {
        Self { git: repository.local(), repository, cancelled, last_folder: RefCell::default() }
    }

    /// Creates a worker for `repository` that is cancelled together with this worker.
    pub(super) fn worker_for(&self, repository: &Repository) -> Self {
        Self::new(repository.clone(), Arc::clone(&self.cancelled))
    }

    /// Fails if the work has been cancelled.
    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            Err(SourceError::Unavailable("cancelled".into()))
        } else {
            Ok(())
        }
    }

    /// Runs `here` on the current thread and `there` on a new thread, at the same time.
    pub(super) fn join<A, B: Send>(
        &self,
        here: impl FnOnce(&Self) -> Result<A>,
        there: impl FnOnce(&Self) -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let other = self.worker_for(&self.repository);
        thread::scope(|scope| {
            let there = thread::Builder::new()
                .spawn_scoped(scope, move || there(&other))
                .map_err(unreadable)?;
            let here = here(self);
            let there = there.join().unwrap_or_else(|panic| resume_unwind(panic));
            Ok((here?, there?))
        })
    }

    /// Calls `work` on each item in parallel, and concatenates the results in the order of the items.
    pub(super) fn flat_map<T: Sync, R: Send, I: IntoIterator<Item = R>>(
        &self,
        items: &[T],
        work: impl Fn(&Self, &T) -> Result<I> + Sync,
    ) -> Result<Vec<R>> {
        self.flat_map_with(items, |_| Ok(()), |worker, (), item| work(worker, item))
    }

    /// Like [`Worker::flat_map`], but each thread has its own mutable state, which `start` creates.
    pub(super) fn flat_map_with<T: Sync, S, R: Send, I: IntoIterator<Item = R>>(
        &self,
        items: &[T],
        start: impl Fn(&Self) -> Result<S> + Sync,
        work: impl Fn(&Self, &mut S, &T) -> Result<I> + Sync,
    ) -> Result<Vec<R>> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        let threads = match items.len() / MIN_ITEMS_PER_THREAD {
            _ if items.is_empty() => return Ok(Vec::new()),
            0 | 1 => 1,
            useful => useful.min(*CORES).min(MAX_THREADS),
        };
        // Adjacent items tend to share folders and pack deltas, so each thread takes a contiguous batch.
        let batches: Vec<_> = items.chunks((items.len() / threads / 16).clamp(1, 512)).collect();
        let next = AtomicUsize::new(0);
        let drain = |worker: &Self| {
            let mut state = start(worker)?;
            let mut done = Vec::new();
            while let (number, Some(batch)) = take_batch(&next, &batches) {
                let mut results = Vec::new();
                for item in batch {
                    worker.check_cancelled()?;
                    results.extend(work(worker, &mut state, item)?);
                }
                done.push((number, results));
            }
            Ok(done)
        };
        let run = |worker: &Self| {
            drain(worker).inspect_err(|_: &SourceError| next.store(batches.len(), Relaxed))
        };

        let mut done = thread::scope(|scope| {
            let spawn = |_| {
                let helper = self.worker_for(&self.repository);
                // If a thread cannot be started, the other threads take over its batches.
                thread::Builder::new().spawn_scoped(scope, move || run(&helper)).ok()
            };
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let mut done = run(self)?;
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Result::<_>::Ok(done)
        })?;
        done.sort_unstable_by_key(|(number, _)| *number);
        Ok(done.into_iter().flat_map(|(_, results)| results).collect())
    }
}

/// Claims the next batch for this thread. Returns its index, and the batch unless none is left.
fn take_batch<'a, T>(next: &AtomicUsize, batches: &[&'a [T]]) -> (usize, Option<&'a [T]>) {
    let number = next.fetch_add(1, Relaxed);
    (number, batches.get(number).copied())
}
