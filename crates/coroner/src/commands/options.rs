//! The options that the command line and the debuggers' command share.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use report::Part;

use crate::{Options, Report};

#[derive(Args)]
pub(super) struct Places {
    /// The executable, if it is not at its recorded path or beside the dump
    #[arg(long, value_name = "FILE")]
    exe: Option<PathBuf>,
    /// The root folder that the crashed process had, such as a container's
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// A folder of binaries and debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
}

#[derive(Args, Default)]
pub(super) struct View {
    /// Print JSON, one report a line
    #[arg(long)]
    pub json: bool,
    /// Print the body of a public issue, without arguments, string values or folders
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    /// Show every thread and every frame in the text report
    #[arg(long)]
    all_threads: bool,
}

impl Places {
    /// These places, over those of `options`.
    pub fn over(&self, options: Options) -> Options {
        let options = self.symbols.iter().fold(options, Options::symbols);
        let options = self.sysroot.iter().fold(options, Options::sysroot);
        self.exe.iter().fold(options, Options::executable)
    }
}

impl View {
    pub fn write(&self, out: &mut impl Write, report: &Report, part: Part, colour: bool) -> io::Result<()> {
        if self.json {
            report::write_json(&mut *out, report)?;
            writeln!(out)
        } else if self.markdown {
            write!(out, "{}", report.markdown())
        } else {
            write!(out, "{}", part.of(report.text().all_threads(self.all_threads).colour(colour)))
        }
    }
}
