//! `analyze run`, and the part of it that `analyze-rustc` shares.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use capture::{Crashed, Outcome};

use super::say;
use crate::bundle::{Bundle, Saved};

/// A suite of death tests could otherwise fill the disk with reports.
const MOST_BUNDLES: usize = 20;
/// Past this, writing and analysing one core is taken to have hung.
const SECONDS_FOR_A_BUNDLE: u32 = 300;

/// Catches the crashes of one command.
pub(super) struct Catcher<'a> {
    /// The command as a bundle records it.
    arguments: &'a [OsString],
    /// The crate, when the command is cargo's call of a compiler.
    name: Option<String>,
    /// Where bundles go. Asked only after a crash.
    folder: &'a dyn Fn() -> PathBuf,
    pub bundles: Vec<Bundle>,
    crashes: usize,
}

pub(super) fn main(out: Option<PathBuf>, arguments: &[OsString]) -> ! {
    let folder = || out.clone().or_else(folder_from_environment).unwrap_or("crashes".into());
    let mut catcher = Catcher::new(arguments, None, &folder);
    let outcome = catcher.run(command(arguments), None);
    catcher.finish(&outcome)
}

pub(super) fn folder_from_environment() -> Option<PathBuf> {
    std::env::var_os("ANALYZE_OUT").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub(super) fn command(arguments: &[OsString]) -> Command {
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]);
    command
}

impl<'a> Catcher<'a> {
    pub fn new(arguments: &'a [OsString], name: Option<String>, folder: &'a dyn Fn() -> PathBuf) -> Self {
        Catcher { arguments, name, folder, bundles: Vec::new(), crashes: 0 }
    }

    pub fn run(&mut self, command: Command, refusal: Option<&str>) -> Outcome {
        capture::supervise(command, refusal, &mut |crashed| self.catch(crashed)).unwrap_or_else(|error| {
            say(&format!("cannot run {}: {error}", self.arguments[0].display()));
            Outcome { status: ExitStatus::from_raw(126 << 8), untraced: None }
        })
    }

    fn catch(&mut self, crashed: &Crashed) {
        self.crashes += 1;
        // The last crash is the one that ends a run, so it takes the place of the one before it.
        if let Some(previous) = self.bundles.pop_if(|_| self.crashes > MOST_BUNDLES) {
            let _ = std::fs::remove_dir_all(previous.folder);
        }
        let program =
            crashed.invocation.as_ref().map_or(Path::new(&self.arguments[0]), |invocation| &invocation.program);
        let name =
            self.name.clone().unwrap_or_else(|| program.file_name().unwrap_or_default().to_string_lossy().into());
        let folder = (self.folder)();
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        let complain = |error: &std::io::Error| {
            say(&format!("{name} crashed, but that cannot be saved: {error} (bundles go to {})", folder.display()))
        };
        let Ok(bundle) = Bundle::create(&folder, &name, crashed.pid).inspect_err(complain) else { return };
        if bundle.is_folder_full() {
            self.bundles.iter().rfind(|earlier| earlier.core().exists()).into_iter().for_each(Bundle::remove_core);
        }
        let fill = || bundle.fill(crashed, &Saved::new(self.arguments, crashed.invocation.as_ref()));
        capture::in_child(SECONDS_FOR_A_BUNDLE, || fill().inspect_err(complain).is_ok());
        self.bundles.push(bundle);
    }

    /// Says what was caught or missed, and ends as the command did.
    pub fn finish(self, outcome: &Outcome) -> ! {
        let has_failed = !outcome.status.success();
        for bundle in &self.bundles {
            if !has_failed {
                bundle.remove_core();
            }
            // cargo repeats what a successful compiler printed on every later build.
            if !has_failed && self.name.is_some() {
                continue;
            }
            let text = std::fs::read_to_string(bundle.folder.join("report.txt")).unwrap_or_default();
            match text.split_once("\n\n").map_or(&*text, |(diagnosis, _)| diagnosis) {
                "" if bundle.core().exists() => {
                    say(&format!("A crash could not be analysed. Its core is {}.", bundle.core().display()))
                }
                "" => say(&format!("A crash could not be saved in {}.", bundle.folder.display())),
                diagnosis => say(&format!("{diagnosis}\n{}", bundle.notice(has_failed))),
            }
        }
        if self.crashes > MOST_BUNDLES {
            say(&format!("{} more crashes before the last one were not kept.", self.crashes - MOST_BUNDLES));
        }
        if let Some(reason) =
            outcome.untraced.as_ref().filter(|_| capture::is_crash(outcome.status) && self.crashes == 0)
        {
            say(&format!(
                "The command crashed and no core was captured, because {reason}.\nRun it after `ulimit -c unlimited`, and pass the core to `analyze`."
            ));
        }
        capture::die_like(outcome.status)
    }
}
