//! `analyze` without a dump: finding the newest one.

mod advice;
mod folder;
mod journal;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dump::Input;

use super::say;
use crate::Opened;

pub(super) use folder::apple_reports;

/// The dump, and a name for it. It says which it took. The error says how to get one.
pub(super) fn dump() -> Result<(PathBuf, Opened), String> {
    let in_folder = |folder: &Path, place: &str| {
        let (path, written) = folder::newest_in(folder)?;
        say(&format!("Taking {}, the newest {place}, written {}.", path.display(), ago(written)));
        let input = Input::open(&path);
        Some((path, input))
    };
    in_folder(Path::new("."), "dump in this folder")
        .or_else(journal::newest)
        .or_else(|| in_folder(&apple_reports()?, "crash report"))
        .ok_or_else(|| format!("No dump was named, and none was found.\n{}", advice::for_this_system()))
}

/// An old core is easily mistaken for that of the crash which has just happened.
fn ago(time: SystemTime) -> String {
    format!("{} ago", indicatif::HumanDuration(time.elapsed().unwrap_or_default()))
}
