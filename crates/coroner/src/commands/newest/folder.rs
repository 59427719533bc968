//! The newest dump among a folder's files, whatever they are called.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dump::{Bytes, Dump};

const CORE: u8 = 4;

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

/// Goes by the first bytes, so that no large archive is unpacked. A log or a saved report may be of anything, and does
/// not count.
fn is_dump(path: &Path) -> bool {
    const SAMPLE: u64 = 32;
    let Ok(bytes) = Bytes::map_regular_file(path) else { return false };
    let mut start = Vec::new();
    match dump::decompress(bytes.clone()) {
        Some(unpacked) => _ = unpacked.take(SAMPLE).read_to_end(&mut start),
        None => start.extend(&*bytes.slice(0, SAMPLE)),
    }
    match &start[..] {
        [0x7f, b'E', b'L', b'F', ..] => matches!(start.get(16..18), Some([CORE, 0] | [0, CORE])),
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] => start.get(12) == Some(&CORE),
        _ if start.starts_with(b"MDMP") || start.starts_with(b"ProblemType: Crash") => true,
        // Apple's reports of hangs and of memory use start as those of crashes do.
        _ if start.starts_with(b"{\"") || start.starts_with(b"Process:") || start.starts_with(b"Incident ") => {
            path.extension().is_some_and(|extension| extension == "ips" || extension == "crash")
                && Dump::open(path).is_ok_and(|dump| !dump.is_only_a_log())
        }
        _ => false,
    }
}
