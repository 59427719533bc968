//! `analyze replay`: this process becomes the captured command, or a debugger that runs it.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use crate::bundle::Saved;

#[derive(Clone, Copy)]
pub(super) enum Debugger {
    Gdb,
    Lldb,
}

/// Returns only if it cannot start, with the reason.
pub(super) fn main(bundle: &Path, debugger: Option<Debugger>) -> String {
    let attempt = || -> Result<std::convert::Infallible, String> {
        let saved = Saved::read(bundle)?;
        // A debugger follows one process, so it gets the one that crashed and not the cargo or shell around it.
        let command = saved.crashed.as_ref().filter(|_| debugger.is_some()).unwrap_or(&saved.command);
        if !command.folder().is_dir() {
            return Err(format!(
                "its working folder {} is not here; restore it, or edit {}",
                command.folder().display(),
                Saved::FILE
            ));
        }
        let (name, options) = match debugger {
            None => (None, &[][..]),
            Some(Debugger::Gdb) => (Some("gdb"), &["-q", "-ex", "run", "--args"][..]),
            // lldb's `run` would pass the arguments through a shell.
            Some(Debugger::Lldb) => (Some("lldb"), &["-o", "process launch", "--"][..]),
        };
        let program = name
            .map(|name| installed(name).ok_or_else(|| format!("{name} is not on the PATH; install it")))
            .transpose()?;
        let launcher: Vec<_> =
            program.iter().map(|program| program.as_os_str()).chain(options.iter().map(OsStr::new)).collect();
        let mut command = command.command(&launcher);
        let error = command.exec();
        Err(format!("cannot run {}: {error}", command.get_program().display()))
    };
    let Err(reason) = attempt();
    format!("{}: {reason}", bundle.display())
}

/// On today's `PATH`, not the bundle's. Debian has only versioned names such as `lldb-19`.
fn installed(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let names = std::iter::once(name.into()).chain((10..40).rev().map(|version| format!("{name}-{version}")));
    let mut candidates =
        names.flat_map(|name: String| std::env::split_paths(&path).map(move |folder| folder.join(&name)));
    std::path::absolute(candidates.find(|candidate| candidate.is_file())?).ok()
}
