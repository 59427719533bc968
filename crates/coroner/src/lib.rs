//! A post-mortem crash analyzer. It reads a core dump and says what went wrong, which value caused it, and where
//! that value came from.
//!
//! ```no_run
//! let report = coroner::Analyzer::new(coroner::Options::default())?.analyze("core.12653")?;
//! println!("{}", report.crash.summary);
//! print!("{}", report.text());
//! # Ok::<(), coroner::Error>(())
//! ```
//!
//! A [`Report`] is also the JSON that `analyze --json` prints: serialize it, or read a saved one, with serde.

#[cfg(unix)]
mod bundle;
#[doc(hidden)]
pub mod commands;
mod error;
mod pipeline;
mod saved;

use std::path::{Path, PathBuf};

use dump::Input;
pub use error::{Error, ErrorKind};
pub use report::{
    Access, Activity, Address, Annotation, Crash, Culprit, Cycle, Dump, Field, FoundBy, Frame, Gap, Instruction, Julia,
    Kind, Llvm, Markdown, Module, Passed, Process, Report, Role, Rustc, Source, Symbols, Text, Thread, Variable,
    Warning,
};
use symbols::{Search, Store};

/// Where to look for binaries and debug files, besides their recorded paths and the dump's own folder.
#[derive(Clone, Debug, Default)]
pub struct Options(Search);

impl Options {
    /// The executable, like `--exe`.
    #[must_use]
    pub fn executable(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.executable = Some(file.into());
        self
    }

    /// The root folder that the crashed process had, like `--sysroot`.
    #[must_use]
    pub fn sysroot(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.sysroot = Some(folder.into());
        self
    }

    /// Adds a folder of binaries and debug files, like `--symbols`.
    #[must_use]
    pub fn symbols(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.symbols.push(folder.into());
        self
    }
}

/// Analyses dumps. It keeps the binaries that it has parsed, so use one for many dumps, from any number of threads.
pub struct Analyzer {
    store: Store,
}

impl Analyzer {
    /// Fails if a path in `options` is not there, or is not what it should be.
    pub fn new(options: Options) -> Result<Analyzer, Error> {
        let Search { executable, sysroot, symbols } = &options.0;
        executable.iter().try_for_each(|file| Error::unless_program(file))?;
        sysroot.iter().try_for_each(|folder| Error::unless_present(folder, "sysroot folder", Path::is_dir))?;
        symbols.iter().try_for_each(|folder| Error::unless_present(folder, "symbols folder", Path::exists))?;
        Ok(Analyzer { store: Store::new(options.0) })
    }

    /// A damaged dump gives a partial report with warnings. Only an unreadable one is an error.
    pub fn analyze(&self, dump: impl AsRef<Path>) -> Result<Report, Error> {
        self.report(dump.as_ref(), Input::open(dump.as_ref()), None)
    }

    /// Joins the dump's registers and memory with the frames in a log of the same crash, like `--log`.
    pub fn analyze_with_log(&self, dump: impl AsRef<Path>, log: impl AsRef<Path>) -> Result<Report, Error> {
        self.report(dump.as_ref(), Input::open(dump.as_ref()), Some((log.as_ref(), Input::open(log.as_ref()))))
    }

    /// For the command line, where `-` is stdin and an input may be reports that were saved.
    fn reports(&self, path: &Path, log: Option<&Path>) -> Result<Vec<Report>, Error> {
        let open = |path: &Path| if path == "-" { Input::read(std::io::stdin()) } else { Input::open(path) };
        let input = open(path);
        match input.as_ref().ok().and_then(|input| input.with_text(saved::parse).ok()??) {
            Some(_) if log.is_some() => {
                Err(Error::from_report(path, "this is a saved report; --log needs the dump".into()))
            }
            Some(saved) => saved.map_err(|reason| Error::from_report(path, reason)),
            None => Ok(vec![self.report(path, input, log.map(|log| (log, open(log))))?]),
        }
    }

    fn report(&self, path: &Path, input: Opened, log: Option<(&Path, Opened)>) -> Result<Report, Error> {
        let mut dump = input.and_then(Input::into_dump).map_err(|error| Error::from_dump(path, &error))?;
        if let Some((log_path, log)) = log {
            let log =
                log.and_then(|log| log.log(dump.process.pid)).map_err(|error| Error::from_dump(log_path, &error))?;
            pipeline::join(&mut dump, log, path.parent(), &self.store);
        }
        Ok(pipeline::report(&dump, path.parent(), &self.store))
    }
}

type Opened = Result<Input, dump::Error>;

impl std::fmt::Debug for Analyzer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Analyzer").finish_non_exhaustive()
    }
}
