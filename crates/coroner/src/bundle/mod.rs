//! A crash bundle: one private folder with a core, its report, and what is needed to run the command again.

mod command;
mod environment;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use capture::Crashed;
pub(crate) use command::Saved;

use crate::{Analyzer, Options, Report};

/// A folder of bundles keeps this many cores, within this much disk. Later crashes keep only their reports.
const MOST_CORES: usize = 3;
const CORE_BUDGET: u64 = 4 << 30;
/// What a core that will not be kept may take while it is analysed.
const SMALLEST_CORE: u64 = 256 << 20;

pub(crate) struct Bundle {
    pub folder: PathBuf,
    pid: u32,
}

impl Bundle {
    pub fn create(crashes: &Path, name: &str, pid: u32) -> io::Result<Bundle> {
        let name: String =
            name.chars().take(64).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(crashes)?;
        // In a container, every run has the same pids.
        let names = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
        for folder in names.map(|ending| crashes.join(format!("{name}-{pid}{ending}"))) {
            match DirBuilder::new().mode(0o700).create(&folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return created.map(|()| Bundle { folder, pid }),
            }
        }
        unreachable!("the numbers do not run out")
    }

    pub fn core(&self) -> PathBuf {
        self.folder.join(format!("core.{}", self.pid))
    }

    pub fn new_file(&self, name: impl AsRef<Path>) -> io::Result<File> {
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(self.folder.join(name))
    }

    /// Writes everything. A core that could not be finished is removed.
    pub fn fill(&self, crashed: &Crashed, command: &Saved) -> io::Result<()> {
        writeln!(self.new_file(Saved::FILE)?, "{}", serde_json::to_string_pretty(command)?)?;
        let others = self.other_cores();
        let room = CORE_BUDGET.saturating_sub(others.iter().sum());
        let written = self.new_file(format!("core.{}", self.pid)).and_then(|core| {
            let is_whole = crashed.write_core(&core, room.max(SMALLEST_CORE))?;
            Ok((is_whole, core.metadata()?.blocks() * 512))
        });
        let (is_whole, size) = written.inspect_err(|_| self.remove_core())?;

        let analysed = Analyzer::new(Options::default()).and_then(|analyzer| analyzer.analyze(self.core()));
        let mut report = analysed.map_err(io::Error::other)?;
        if others.len() >= MOST_CORES || size > room {
            self.remove_core();
        }
        if !is_whole {
            let message = "The largest mappings were left out of the core, to stay within the bundles' disk budget.";
            report
                .warnings
                .push(report::build!(report::Warning { code: "partial-core".into(), message: message.into() }));
        }
        writeln!(self.new_file("report.json")?, "{}", serde_json::to_string(&report)?)?;
        self.new_file("report.txt")?.write_all(report.text().to_string().as_bytes())
    }

    /// The disk that each core in a neighbouring bundle takes.
    fn other_cores(&self) -> Vec<u64> {
        let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let bundles = self.folder.parent().into_iter().flat_map(entries).map(|bundle| bundle.path());
        let files = bundles.filter(|bundle| bundle.join(Saved::FILE).exists()).flat_map(|bundle| entries(&bundle));
        let cores = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"core."));
        cores.filter_map(|core| Some(core.metadata().ok()?.blocks() * 512)).collect()
    }

    /// Whether the folder of bundles has as many cores as it keeps.
    pub fn is_folder_full(&self) -> bool {
        self.other_cores().len() >= MOST_CORES
    }

    pub fn remove_core(&self) {
        let _ = fs::remove_file(self.core());
    }

    pub fn report(&self) -> Option<Report> {
        serde_json::from_slice(&fs::read(self.folder.join("report.json")).ok()?).ok()
    }

    /// Where it is and what it holds, for the terminal.
    pub fn notice(&self, has_command_failed: bool) -> String {
        let folder = self.folder.display();
        match (self.core().exists(), has_command_failed) {
            (true, _) => format!("Saved in {folder}. Its core can hold secrets from the process's memory."),
            (false, false) => format!("Saved in {folder}, without a core because the command succeeded."),
            (false, true) => format!(
                "Saved in {folder}, without a core: {MOST_CORES} cores or {} GiB are kept there. Delete old bundles to make room.",
                CORE_BUDGET >> 30
            ),
        }
    }
}
