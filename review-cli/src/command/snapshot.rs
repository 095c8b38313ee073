//! Implements `review snapshot`, which prints a manifest (a list of the changed paths and their state) of the
//! work tree, or checks that the work tree still matches a saved manifest.

use crate::app::{Config, is_in_work_tree, read_text};
use review_core::{report::BlockerCode, workspace::Manifest};
use serde_json::json;

use crate::command::{
    args::SnapshotArgs,
    exit::{BLOCKED, Exit},
    output,
};

const MAX_MANIFEST_BYTES: u64 = 64 << 20;

pub(crate) async fn run(args: SnapshotArgs, config: &Config) -> Exit {
    let repository = config.repository()?;
    let source = with!(repository.uncommitted(), base: args.base);
    let observed = source.manifest().await?.with_context(&config.settings()?.context);
    let Some(file) = args.manifest else { return output::print(observed.to_json()) };

    let expected = Manifest::from_json(&read_text(&file, MAX_MANIFEST_BYTES)?)
        .map_err(|error| format!("{}: {error}", file.display()))?;
    let mismatches = expected.verify(&observed);
    let status = if mismatches.is_empty() {
        "VERIFIED".into()
    } else {
        BlockerCode::WorkspaceMismatch.to_string()
    };
    let result = json!({"status": status, "expected": expected.snapshot_id(), "observed": observed.snapshot_id(), "mismatches": mismatches});
    output::json(&result)?;
    if mismatches.is_empty() {
        return Ok(0);
    }
    if is_in_work_tree(&file, &repository) {
        output::warn(format!(
            "unless it is ignored, {} is itself part of the work tree; keep it outside",
            file.display()
        ));
    }
    Ok(BLOCKED)
}
