//! `analyze replay`: this process becomes the captured command, or a debugger that runs it.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::bundle::Saved;

/// What to run again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Command,
    Process,
    Gdb,
    Lldb,
}

/// Returns only if it cannot start, with the reason.
pub(super) fn main(bundle: &Path, mode: Mode) -> String {
    let reason = match command(bundle, mode) {
        Ok(mut command) => {
            let error = command.exec();
            format!("cannot run {}: {error}", command.get_program().display())
        }
        Err(reason) => reason,
    };
    format!("{}: {reason}", bundle.display())
}

fn command(bundle: &Path, mode: Mode) -> Result<Command, String> {
    let saved = Saved::read(bundle)?;
    // A debugger follows one process, so it gets the one that crashed and not the cargo or shell around it.
    let saved = saved.crashed.filter(|_| mode != Mode::Command).unwrap_or(saved.command);
    if !saved.folder().is_dir() {
        let folder = saved.folder().display();
        return Err(format!("its working folder {folder} is not here; restore it, or edit {}", Saved::FILE));
    }
    let under = |debugger: &str, options: &[&str]| {
        let program = installed(debugger)?;
        Ok(saved
            .command(&std::iter::once(program.as_os_str()).chain(options.iter().map(OsStr::new)).collect::<Vec<_>>()))
    };
    // lldb reads arguments as one line of its own language, and its `run` would pass them through a shell too.
    let is_plain = |argument: &OsStr| {
        argument.to_str().is_some_and(|text| !text.is_empty() && !text.contains(|c: char| c.is_control() || c == '`'))
    };
    match mode {
        Mode::Command | Mode::Process => Ok(saved.command(&[])),
        Mode::Gdb => under("gdb", &["-q", "-ex", "run", "--args"]),
        Mode::Lldb if saved.command(&[]).get_args().all(is_plain) => under("lldb", &["-o", "process launch", "--"]),
        // So any others reach the program through us, and lldb follows the `exec`.
        Mode::Lldb => {
            let mut lldb = Command::new(installed("lldb")?);
            lldb.args(["-o", "settings set target.process.stop-on-exec false", "-o", "process launch", "--"]);
            lldb.arg(std::env::current_exe().map_err(|error| error.to_string())?)
                .args(["replay", "--process", "."])
                .current_dir(bundle);
            Ok(lldb)
        }
    }
}

/// On today's `PATH`, not the bundle's. Debian has only versioned names such as `lldb-19`.
fn installed(name: &str) -> Result<PathBuf, String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let names = std::iter::once(name.into()).chain((10..40).rev().map(|version| format!("{name}-{version}")));
    let mut candidates =
        names.flat_map(|name: String| std::env::split_paths(&path).map(move |folder| folder.join(&name)));
    let found = candidates.find(|candidate| candidate.is_file()).and_then(|found| std::path::absolute(found).ok());
    found.ok_or_else(|| format!("{name} is not on the PATH; install it"))
}
