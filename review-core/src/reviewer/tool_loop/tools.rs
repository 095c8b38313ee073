//! The built-in tools of [`ToolLoop`](super::ToolLoop). Each is a question to the snapshot.

use std::{collections::BTreeMap, fmt::Write as _};

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    arguments::{Failure, MAX_LINE_CHARS, Version, Within, inside},
    search::{self, Search},
    symbol::{self, Symbol},
};
use crate::{
    change::{Entry, FileMode, RepoPath, Side, is_binary},
    encoding,
    reviewer::{Request, ToolCall, ToolSpec, schema},
    snapshot::{MAX_FILE_BYTES, Snapshot},
    text,
};

pub(super) fn specs() -> Vec<ToolSpec> {
    vec![
        ToolSpec::new(
            "read_file",
            "Read a file of the repository, with line numbers.",
            schema::arguments::<Read>(),
        ),
        ToolSpec::new(
            "search",
            "Find the lines that match a regular expression, as path:line: text.",
            schema::arguments::<Search>(),
        ),
        ToolSpec::new(
            "list_files",
            "List the files and folders in a folder.",
            schema::arguments::<Within>(),
        ),
        ToolSpec::new(
            "read_symbol",
            "Read the definition of a function, type or constant, by its name.",
            schema::arguments::<Symbol>(),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// Relative to the repository's root.
    path: String,
    #[schemars(with = "Option<usize>")]
    start_line: Option<Number>,
    #[schemars(with = "Option<usize>")]
    end_line: Option<Number>,
    #[serde(flatten)]
    version: Version,
}

/// Small models put numbers in quotes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Number(usize);

impl TryFrom<Value> for Number {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.to_string().trim_matches('"').parse();
        number.map(Self).map_err(|_| "a line must be a whole number")
    }
}

/// The result of one of [`specs`]' tools. A read stops soon after `room` bytes.
pub(super) async fn answer(
    call: &ToolCall,
    request: &Request,
    room: usize,
) -> Result<String, Failure> {
    let snapshot = &**request.view.files();
    match &*call.name {
        "read_file" => {
            let arguments: Read = parse(&call.arguments)?;
            let path = inside(Some(&arguments.path))?
                .ok_or(Failure::Told("`path` must name a file".into()))?;
            read(snapshot, arguments.version.side.unwrap_or_default(), &path, &arguments, room)
                .await
        }
        "search" => search::search(snapshot, parse(&call.arguments)?).await,
        "read_symbol" => {
            symbol::read(snapshot, request.outline.as_deref(), parse(&call.arguments)?).await
        }
        _ => {
            let (tree, folder) = parse::<Within>(&call.arguments)?.place()?;
            Ok(list(snapshot.list(tree, folder.as_ref()).await?, folder.as_ref()))
        }
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })
        .map_err(|error| Failure::Told(format!("unreadable arguments: {error}")))
}

async fn read(
    snapshot: &dyn Snapshot,
    side: Side,
    path: &RepoPath,
    range: &Read,
    room: usize,
) -> Result<String, Failure> {
    let blob = snapshot.read(side.into(), path, MAX_FILE_BYTES).await?;
    let blob = blob.ok_or(Failure::Told(format!("no such file: {path}")))?;
    let bytes = encoding::from_utf16(&blob.bytes);
    if is_binary(&bytes) {
        return Err(Failure::Told("that is a binary file".into()));
    }
    let content = encoding::escaped(&bytes);
    if blob.mode == FileMode::Symlink {
        return Ok(format!("A symbolic link, which is not followed, to: {content}"));
    }
    let mut out = format!("{path}, {}\n", text::count(content.lines().count(), "line"));
    let lines = (1..).zip(content.lines()).take(range.end_line.map_or(usize::MAX, |it| it.0));
    for (number, line) in lines.skip(range.start_line.map_or(0, |it| it.0.saturating_sub(1))) {
        let _ = writeln!(out, "{number} {}", text::cut(line, 4 * MAX_LINE_CHARS));
        if out.len() > room {
            break;
        }
    }
    Ok(out)
}

fn list(entries: Vec<Entry>, folder: Option<&RepoPath>) -> String {
    let skipped = folder.map_or(0, |folder| folder.as_bytes().len());
    let mut children: BTreeMap<RepoPath, usize> = BTreeMap::new();
    for Entry { path, .. } in entries {
        let subfolder = path.folders().find(|above| above.as_bytes().len() > skipped);
        let inside = usize::from(subfolder.is_some());
        *children.entry(subfolder.unwrap_or(path)).or_default() += inside;
    }
    if children.is_empty() {
        return "Nothing is there.".into();
    }
    let row = |(path, inside)| match inside {
        0 => format!("{path}\n"),
        inside => format!("{path}/ ({})\n", text::count(inside, "file")),
    };
    children.into_iter().map(row).collect()
}
