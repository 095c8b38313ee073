//! A run's budget in tokens and money, and what each execution has taken of it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Price, ReviewerError, Usage};

/// Shared by all of a run's reviewers.
#[derive(Debug)]
pub(crate) struct Budget {
    max_tokens: u64,
    max_cost: Option<f64>,
    totals: Mutex<Totals>,
}

#[derive(Debug, Default)]
struct Totals {
    tokens: u64,
    /// Prompts that were sent. They bound the spending of reviewers that report none.
    estimated_tokens: u64,
    /// All that is known or likely to have been spent.
    cost: f64,
}

/// What one execution has spent.
#[derive(Debug)]
pub(crate) struct UsageTracker {
    budget: Arc<Budget>,
    price: Option<Price>,
    book: Mutex<Book>,
}

#[derive(Debug, Default)]
struct Book {
    total_usage: UsageTotal,
    /// Tokens whose cost the back end may yet state.
    pending: Usage,
    is_running: bool,
}

/// Tokens, and their cost as far as it is known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UsageTotal {
    known: Usage,
    is_partial: bool,
}

impl Budget {
    pub(crate) fn new(max_tokens: u64, max_cost: Option<f64>) -> Self {
        Self { max_tokens, max_cost, totals: Mutex::default() }
    }

    pub(crate) fn check(&self) -> Result<(), ReviewerError> {
        let totals = lock(&self.totals);
        match self.max_cost {
            _ if totals.tokens > self.max_tokens => {
                Err(ReviewerError::BudgetSpent(self.max_tokens))
            }
            Some(limit) if totals.cost > limit => Err(ReviewerError::OverCost(format!(
                "the run has cost USD {:.4}, past max_cost ({limit})",
                totals.cost
            ))),
            _ => Ok(()),
        }
    }

    /// Books prompts of about `tokens`, or returns the total that would pass the limit.
    pub(crate) fn reserve(&self, tokens: u64) -> Result<(), u64> {
        let mut totals = lock(&self.totals);
        let expected = totals.estimated_tokens.max(totals.tokens).saturating_add(tokens);
        totals.estimated_tokens = expected;
        if expected > self.max_tokens { Err(expected) } else { Ok(()) }
    }

    /// Fails if `cost` more would pass the limit.
    pub(crate) fn afford(&self, cost: f64) -> Result<(), ReviewerError> {
        let expected = lock(&self.totals).cost + cost;
        match self.max_cost.filter(|&limit| expected > limit) {
            Some(limit) => Err(ReviewerError::OverCost(format!(
                "the run would cost at least USD {expected:.4}, past max_cost ({limit})"
            ))),
            None => Ok(()),
        }
    }

    fn charge(&self, tokens: u64, cost: f64) {
        let mut totals = lock(&self.totals);
        totals.tokens = totals.tokens.saturating_add(tokens);
        totals.cost += cost;
    }
}

impl UsageTracker {
    pub(crate) fn new(budget: &Arc<Budget>, price: Option<Price>) -> Self {
        Self { budget: Arc::clone(budget), price, book: Mutex::default() }
    }

    pub(crate) fn check(&self) -> Result<(), ReviewerError> {
        self.budget.check()
    }

    /// A stated cost covers this account's tokens since the last one, in place of their price.
    ///
    /// Returns `usage` with the cost that it adds to the run's total, if that cost is known.
    pub(crate) fn spend(&self, mut usage: Usage) -> Usage {
        usage.cost_usd = usage.cost_usd.filter(|cost| cost.is_finite() && *cost >= 0.0);
        let mut book = lock(&self.book);
        book.total_usage.known.add(usage);
        let cost = match usage.cost_usd {
            Some(stated) => stated - self.cost_of(std::mem::take(&mut book.pending)),
            None => {
                book.pending.add(usage);
                self.cost_of(usage)
            }
        };
        self.budget.charge(usage.tokens(), cost);
        let is_known = usage.cost_usd.is_some() || (self.price.is_some() && usage.tokens() > 0);
        Usage { cost_usd: is_known.then_some(cost), ..usage }
    }

    /// Books one request. Where the server counted nothing, what is `likely` counts to the limit.
    pub(crate) fn spend_turn(&self, usage: Usage, likely: Usage) -> Usage {
        let added = self.spend(usage);
        let mut book = lock(&self.book);
        self.settle(&mut book);
        if usage.input_tokens == 0 && usage.cost_usd.is_none() {
            book.total_usage.is_partial = true;
            self.budget.charge(0, self.cost_of(likely));
        }
        added
    }

    /// Runs the execution. If it is dropped, its last request's cost stays unknown.
    pub(crate) async fn run<T>(&self, execution: impl Future<Output = T>) -> T {
        lock(&self.book).is_running = true;
        let result = execution.await;
        lock(&self.book).is_running = false;
        result
    }

    /// Notes that the execution answered. Fails if the run has a limit that its cost escapes.
    pub(crate) fn close(&self) -> Result<(), ReviewerError> {
        let mut book = lock(&self.book);
        self.settle(&mut book);
        book.total_usage.is_partial |= book.total_usage.known.cost_usd.is_none();
        if book.total_usage.is_partial && self.price.is_none() && self.budget.max_cost.is_some() {
            return Err(ReviewerError::OverCost(
                "max_cost cannot be kept: the reviewer stated no cost, and its model is not in prices".into(),
            ));
        }
        self.check()
    }

    pub(crate) fn total_usage(&self) -> UsageTotal {
        let mut book = lock(&self.book);
        self.settle(&mut book);
        UsageTotal {
            is_partial: book.total_usage.is_partial || book.is_running,
            ..book.total_usage
        }
    }

    fn settle(&self, book: &mut Book) {
        let pending = std::mem::take(&mut book.pending);
        if pending.tokens() > 0 {
            let cost_usd = self.price.map(|price| price.of(pending));
            book.total_usage.known.add(Usage { cost_usd, ..Usage::default() });
            book.total_usage.is_partial |= cost_usd.is_none();
        }
    }

    fn cost_of(&self, usage: Usage) -> f64 {
        self.price.map_or(0.0, |price| price.of(usage))
    }
}

impl UsageTotal {
    pub(crate) fn add(&mut self, other: Self) {
        self.known.add(other.known);
        self.is_partial |= other.is_partial;
    }

    /// It has a cost only if that is the whole cost.
    pub(crate) fn usage(self) -> Usage {
        Usage { cost_usd: self.known.cost_usd.filter(|_| !self.is_partial), ..self.known }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
