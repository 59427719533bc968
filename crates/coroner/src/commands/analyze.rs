//! The `analyze` command.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::{Analyzer, Options, Report};
use anstream::{AutoStream, ColorChoice};
use clap::{Args, Parser, Subcommand};

/// Explains a crash from its core dump: what went wrong, which value caused it, and where that value came from.
#[derive(Parser)]
#[command(name = "analyze", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, disable_help_subcommand = true)]
#[command(after_help = "Exit status: 0 if every report was made, 1 if an input cannot be read, 2 for bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    explain: Explain,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, and save a core and a report if it or any process under it crashes
    #[cfg(target_os = "linux")]
    Run {
        /// Where to save crashes [default: $ANALYZE_OUT, or ./crashes]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// The command and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Run a captured command again
    #[cfg(target_os = "linux")]
    Replay {
        /// The folder that `run` or `analyze-rustc` saved
        bundle: PathBuf,
        /// Run only the process that crashed, not the command around it
        #[arg(long, group = "mode")]
        process: bool,
        /// Run the process that crashed under gdb
        #[arg(long, group = "mode")]
        gdb: bool,
        /// Run the process that crashed under lldb
        #[arg(long, group = "mode")]
        lldb: bool,
    },
    /// Print the JSON Schema of --json
    Schema,
}

#[derive(Args)]
struct Explain {
    /// A core dump, plain or compressed, or an apport .crash file
    #[arg(value_name = "DUMP", required = true)]
    dumps: Vec<PathBuf>,
    /// The executable, if it is not at its recorded path or beside the dump
    #[arg(long, value_name = "FILE")]
    exe: Option<PathBuf>,
    /// The root folder that the crashed process had, such as a container's
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// A folder of binaries and debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
    /// Print JSON, one report a line
    #[arg(long)]
    json: bool,
    /// Show every thread and every frame in the text report
    #[arg(long)]
    all_threads: bool,
}

/// The `main` of `analyze`.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut has_failed = false;
    let mut fail = |error: &dyn std::fmt::Display| {
        has_failed = true;
        super::say(&error.to_string());
    };
    let written = match cli.command {
        #[cfg(target_os = "linux")]
        Some(Command::Run { out, command }) => super::run::main(out, &command),
        #[cfg(target_os = "linux")]
        Some(Command::Replay { bundle, process, gdb, lldb }) => {
            use super::replay::{self, Mode};
            let chosen =
                [(process, Mode::Process), (gdb, Mode::Gdb), (lldb, Mode::Lldb)].into_iter().find(|(flag, _)| *flag);
            fail(&replay::main(&bundle, chosen.map_or(Mode::Command, |(_, mode)| mode)));
            Ok(())
        }
        Some(Command::Schema) => writeln!(out, "{}", Report::schema()),
        None => cli.explain.run(&mut out, &mut fail),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(&format_args!("cannot write the report: {error}"))
        }
        _ => {}
    }
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

impl Explain {
    fn options(&self) -> Options {
        let options = self.symbols.iter().fold(Options::default(), Options::symbols);
        let options = self.sysroot.iter().fold(options, Options::sysroot);
        self.exe.iter().fold(options, Options::executable)
    }

    fn run(&self, out: &mut impl Write, fail: &mut dyn FnMut(&dyn std::fmt::Display)) -> io::Result<()> {
        let Ok(analyzer) = Analyzer::new(self.options()).inspect_err(|error| fail(error)) else { return Ok(()) };
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let mut separator = "";
        for dump in &self.dumps {
            let Ok(report) = analyzer.analyze(dump).inspect_err(|error| fail(error)) else { continue };
            if self.json {
                serde_json::to_writer(&mut *out, &report)?;
                writeln!(out)?;
            } else {
                if self.dumps.len() > 1 {
                    writeln!(out, "{separator}==> {} <==", report::printable(&dump.to_string_lossy()))?;
                    separator = "\n";
                }
                write!(out, "{}", report.text().all_threads(self.all_threads).colour(colour))?;
            }
            out.flush()?;
        }
        Ok(())
    }
}
