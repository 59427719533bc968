//! The newest dump among a folder's files, whatever they are called.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dump::{Bytes, Dump};

/// Where macOS writes a report of each crash.
pub fn apple_reports() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join("Library/Logs/DiagnosticReports"))
}

pub(super) fn newest_in(folder: &Path) -> Option<(PathBuf, SystemTime)> {
    let dated = |path: PathBuf| Some((path.metadata().ok()?.modified().ok()?, path));
    let mut files: Vec<_> = folder.read_dir().ok()?.flatten().filter_map(|entry| dated(entry.path())).collect();
    files.sort();
    files.into_iter().rfind(|(_, path)| is_dump(path)).map(|(written, path)| (path, written))
}

/// A log or a saved report may be of anything, and does not count.
fn is_dump(path: &Path) -> bool {
    let Ok(bytes) = Bytes::map_regular_file(path) else { return false };
    // Apple's reports of hangs and of memory use start as those of crashes do.
    let may_be_apples = path.extension().is_some_and(|extension| extension == "ips" || extension == "crash");
    dump::starts_as_dump(&bytes) || (may_be_apples && Dump::open(path).is_ok_and(|dump| !dump.is_only_a_log()))
}
