//! Reads the reviewer's past runs and dismissals, from a forge or from the clone's kept reports.

use std::{sync::Arc, time::SystemTime};

use clap::Args;
use review_core::{
    insight::{Activity, FalseAlarm, Period, Time},
    publish::{Accounts, ForgeErrorKind, PullRequests},
};

use super::{Config, Error, Reports, Store, forges::token_variable};
use crate::{git::Repository, github};

/// The number of days of a forge's pull requests that are read by default. Each pull request costs requests.
const DEFAULT_DAYS: i64 = 30;
const DAY_SECONDS: i64 = 24 * 60 * 60;

// The arguments that choose between a forge and the local reports.
#[derive(Args, Default)]
pub(crate) struct ActivitySourceOptions {
    /// The repository whose pull requests are read, with your token for its forge. Without this argument, the
    /// clone's stored reports are read instead if `origin` is not on the configured forge, or if you have set
    /// neither a forge nor a token [default: the repository of `origin`]
    #[arg(value_name = "OWNER/REPO")]
    repository: Option<String>,
    /// Read the reports that are stored in this clone, instead of pull requests on a forge
    #[arg(long, conflicts_with_all = ["repository", "accounts"])]
    local: bool,
    /// Count only the reviews that this account posted (repeatable) [default: the token's account, GitHub
    /// Apps and accounts with write access]
    #[arg(long = "account", value_name = "LOGIN")]
    accounts: Vec<String>,
}

/// A period, and the place to read it from.
pub(crate) struct ActivityQuery {
    source: Source,
    period: Period,
    clone: Option<Repository>,
}

enum Source {
    Forge(Arc<dyn PullRequests>, Accounts),
    /// The clone's kept reports. The field says why no forge is read, unless the user asked for that.
    Local(Option<String>),
}

/// A repository on the configured forge, or the reason why no forge is set up for it.
type Lookup = Result<Arc<dyn PullRequests>, String>;

impl ActivityQuery {
    /// Chooses the source, without sending a request. Without `since`, the period is the last 30 days on a
    /// forge, and has no limit for the kept reports.
    pub(crate) fn new(
        config: &Config,
        options: &ActivitySourceOptions,
        since: Option<Time>,
    ) -> Result<Self, Error> {
        let clone = match options.repository {
            Some(_) if Repository::from_env().is_err() => None,
            _ => Some(config.repository()?),
        };
        let source = match options.local {
            true => Source::Local(None),
            false => match find_on_forge(config, options.repository.as_deref(), clone.as_ref())? {
                Ok(forge) => Source::Forge(forge, options.accounts.iter().collect()),
                Err(why) if options.repository.is_some() || !options.accounts.is_empty() => {
                    return Err(format!("no forge can be read, as {why}").into());
                }
                Err(why) => Source::Local(Some(why)),
            },
        };
        let default = matches!(source, Source::Forge(..)).then(|| {
            let today = time(SystemTime::now()).unix_seconds() / DAY_SECONDS;
            Time::from_unix_seconds((today - DEFAULT_DAYS) * DAY_SECONDS)
        });
        Ok(Self { source, period: since.or(default).map(Period::since).unwrap_or_default(), clone })
    }

    /// Returns a line for the user that says which source is read.
    pub(crate) fn description(&self) -> String {
        match &self.source {
            Source::Forge(forge, _) => format!("reading the pull requests of {}", forge.name()),
            Source::Local(None) => "reading the reports that this clone has kept".into(),
            Source::Local(Some(why)) => {
                format!("reading the reports that this clone has kept, as {why}")
            }
        }
    }

    /// Reads the activity. A forge that fails causes an error, and never a switch to the kept reports.
    pub(crate) async fn read(&self) -> Result<Activity, Error> {
        match (&self.source, &self.clone) {
            (Source::Forge(forge, accounts), _) => {
                Activity::read(forge, self.period, accounts).await.map_err(|error| {
                    let hint = match error.kind() {
                        ForgeErrorKind::NotFound => {
                            ". Check the name, and that the token may read it"
                        }
                        _ => "",
                    };
                    format!("cannot read the pull requests of {}: {error}{hint}", forge.name())
                        .into()
                })
            }
            (Source::Local(_), Some(clone)) => read_kept_reports(clone, self.period),
            (Source::Local(_), None) => Err("only a clone has kept reports".into()),
        }
    }

    /// Returns the findings that were dismissed as wrong: those on the forge's pull requests in the period, if
    /// a forge is read, and all of the clone's own. Also returns a warning for each thing that was left out.
    pub(crate) async fn false_alarms(&self) -> Result<(Vec<FalseAlarm>, Vec<String>), Error> {
        let (mut alarms, mut warnings) = (Vec::new(), Vec::new());
        // A kept report of a pull request is not used, because its dismissals may have been restored since.
        if let Source::Forge(..) = self.source {
            let activity = self.read().await?;
            (alarms, warnings) = (FalseAlarm::all_in(&activity), activity.gaps());
        }
        let Some(clone) = &self.clone else { return Ok((alarms, warnings)) };
        for (dismissal, finding) in Store::of(clone).dismissals()? {
            let kept = || Some(Reports::of(clone).finding(&dismissal.id).ok()?.1);
            match finding.or_else(kept) {
                Some(finding) => alarms.extend(FalseAlarm::from_dismissal(&dismissal, finding)),
                None => warnings
                    .push(format!("the dismissed finding {} is no longer kept", dismissal.id)),
            }
        }
        Ok((alarms, warnings))
    }
}

/// Finds the repository `name`, or else the clone's origin, on the configured forge.
fn find_on_forge(
    config: &Config,
    name: Option<&str>,
    clone: Option<&Repository>,
) -> Result<Lookup, Error> {
    let origin = clone.and_then(Repository::origin_url);
    if name.is_none() && origin.is_none() {
        return Ok(Err("it has no origin".into()));
    }
    let missing_token = |variable: &str| format!("{variable} is not set");
    let elsewhere = || {
        let forge = config.forge_address(None)?;
        Ok(Err(format!("origin is not on the forge at {forge}; name another with --forge-api")))
    };
    // If the operator has named the repository's forge, a missing token is a mistake.
    let needs_token = |variable: &str| {
        Err(format!(
            "{}. Set it to a token that may read, or pass --local",
            missing_token(variable)
        )
        .into())
    };
    if let Some(site) = config.site(None)? {
        let from_origin = || site.repository(origin.as_deref()?);
        return match name.map(Into::into).or_else(from_origin) {
            None => elsewhere(),
            Some(_) if !site.has_token() => needs_token(token_variable(site.kind())),
            Some(name) => Ok(Ok(site.pull_requests(&name)?)),
        };
    }
    let auth = config.github_credentials()?;
    let (has_token, client) = (auth.is_some(), config.github(auth)?);
    let named = name.map(str::parse).transpose()?;
    let is_named = config.options.forge.is_some() || config.github_api()?.is_some();
    match named.or_else(|| github::origin(clone?, &client)) {
        None => elsewhere(),
        Some(name) if has_token => Ok(Ok(Arc::new(client.pull_requests(&name)))),
        Some(_) if is_named => needs_token("GITHUB_TOKEN"),
        Some(_) => Ok(Err(missing_token("GITHUB_TOKEN"))),
    }
}

fn read_kept_reports(clone: &Repository, period: Period) -> Result<Activity, Error> {
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for report in Reports::of(clone).all()? {
        match report {
            Ok(report) => reports.push((time(report.time), report.outcome)),
            Err(error) => errors.push(error),
        }
    }
    reports.reverse();
    let dismissals = Vec::from_iter(Store::of(clone).dismissals()?.into_iter().map(|(it, _)| it));
    let mut activity = Activity::from_reports("this clone", period, &reports, &dismissals);
    errors.iter().for_each(|error| activity.add_unread("a kept report", error));
    let may_reach_further = activity.source.oldest_report > period.since;
    if may_reach_further && Reports::of(clone).has_dropped_reports()? {
        activity.warnings.push(
            "a clone keeps at most its last 30 reports, and older ones have been deleted".into(),
        );
    }
    Ok(activity)
}

fn time(time: SystemTime) -> Time {
    let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    Time::from_unix_seconds(seconds.try_into().unwrap_or(i64::MAX))
}
