//! Reports that were saved as JSON.

use std::path::Path;

use dump::Bytes;

use crate::Report;

/// The reports in a file: one, or one a line.
pub(crate) fn reports(path: &Path) -> Result<Vec<Report>, String> {
    let bytes = Bytes::map_regular_file(path).map_err(|error| format!("cannot read it: {error}"))?;
    let refusal = |reason: &dyn std::fmt::Display| format!("this is not a report from `analyze --json` ({reason})");
    let text = dump::text(&bytes).ok_or_else(|| refusal(&"it is not text"))?;
    let reports: Result<Vec<Report>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    match reports.map_err(|error| refusal(&error))? {
        reports if reports.is_empty() => Err(refusal(&"it is empty")),
        reports if reports.iter().any(|report| report.schema_version == 0) => Err(refusal(&"it has no schema_version")),
        reports if reports.iter().any(|report| report.schema_version > report::SCHEMA_VERSION) => {
            Err("a later release saved it; upgrade Coroner".into())
        }
        reports => Ok(reports),
    }
}
