//! Runs gix off the executor, on several threads, and stops when nobody waits any more.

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

const MAX_THREADS: usize = 8;
/// Fewer items than this are done before another thread would have started.
const ITEMS_FOR_A_THREAD: usize = 8;

/// One thread's access to a repository.
pub(super) struct Worker {
    pub(super) repository: Repository,
    pub(super) git: gix::Repository,
    pub(super) cancelled: Arc<AtomicBool>,
    pub(super) last_home: RefCell<Home>,
}

/// Where a worker last looked for a file. The next one is usually beside it.
#[derive(Default)]
pub(super) struct Home {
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
        Self { git: repository.local(), repository, cancelled, last_home: RefCell::default() }
    }

    /// A worker on `repository` that is cancelled along with this one.
    pub(super) fn beside(&self, repository: &Repository) -> Self {
        Self::new(repository.clone(), Arc::clone(&self.cancelled))
    }

    pub(super) fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            Err(SourceError::Unavailable("cancelled".into()))
        } else {
            Ok(())
        }
    }

    /// Runs `here` and `there` at the same time.
    pub(super) fn join<A, B: Send>(
        &self,
        here: impl FnOnce(&Self) -> Result<A>,
        there: impl FnOnce(&Self) -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let other = self.beside(&self.repository);
        thread::scope(|scope| {
            let there = thread::Builder::new()
                .spawn_scoped(scope, move || there(&other))
                .map_err(unreadable)?;
            let here = here(self);
            let there = there.join().unwrap_or_else(|panic| resume_unwind(panic));
            Ok((here?, there?))
        })
    }

    /// Everything that `work` makes of each item, in the items' order.
    pub(super) fn flat_map<T: Sync, R: Send, I: IntoIterator<Item = R>>(
        &self,
        items: &[T],
        work: impl Fn(&Self, &T) -> Result<I> + Sync,
    ) -> Result<Vec<R>> {
        self.flat_map_with(items, |_| Ok(()), |worker, (), item| work(worker, item))
    }

    /// [`Worker::flat_map`], with some state for each thread.
    pub(super) fn flat_map_with<T: Sync, S, R: Send, I: IntoIterator<Item = R>>(
        &self,
        items: &[T],
        start: impl Fn(&Self) -> Result<S> + Sync,
        work: impl Fn(&Self, &mut S, &T) -> Result<I> + Sync,
    ) -> Result<Vec<R>> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        let threads = match items.len() / ITEMS_FOR_A_THREAD {
            _ if items.is_empty() => return Ok(Vec::new()),
            0 | 1 => 1,
            useful => useful.min(*CORES).min(MAX_THREADS),
        };
        // Neighbours share folders and deltas, so they go to the same thread.
        let batches: Vec<_> = items.chunks((items.len() / threads / 16).clamp(1, 512)).collect();
        let next = AtomicUsize::new(0);
        let drain = |worker: &Self| {
            let mut state = start(worker)?;
            let mut done = Vec::new();
            while let (number, Some(batch)) = take(&next, &batches) {
                let mut results = Vec::new();
                for item in batch {
                    worker.proceed()?;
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
                let helper = self.beside(&self.repository);
                // Where no thread can be had, the others do its share.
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

fn take<'a, T>(next: &AtomicUsize, batches: &[&'a [T]]) -> (usize, Option<&'a [T]>) {
    let number = next.fetch_add(1, Relaxed);
    (number, batches.get(number).copied())
}
