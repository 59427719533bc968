//! Any input as a [`Dump`]: threads, memory, mappings, hints about modules, and why the process stopped.

mod bytes;
mod elf_core;
mod environment;
mod error;
mod input;
pub mod linux;
pub mod live;
mod mappings;
mod paged;
mod segments;
mod stop;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bytes::{Bytes, path_from_bytes};
pub use cpu::Memory;
use cpu::{Cpu, Registers};
pub use elf_core::{CoreImage, NT_ARM_PAC_MASK, Siginfo, ThreadImage, cpu_of_elf};
pub use environment::Environment;
pub use error::{Error, Warning};
pub use input::decompress;
pub use mappings::{MappedFile, Mapping, Mappings, Permissions, Presence, Unlisted};
pub use stop::{Cause, Fate, Signal, Stop};
pub use text::text;

/// A stopped process. Nothing in it depends on the format that it was read from.
pub struct Dump {
    /// The format's name in reports.
    pub format: &'static str,
    /// The operating system's name in reports.
    pub os: &'static str,
    /// The CPU.
    pub cpu: &'static Cpu,
    /// What was running.
    pub process: Process,
    /// At least one thread. The first is the one that stopped the process.
    pub threads: Vec<Thread>,
    /// The signal that ended the process. `None` for a snapshot.
    pub stop: Option<Stop>,
    /// The memory that the dump itself holds.
    pub memory: Arc<dyn Memory + Send>,
    /// What was mapped, whether or not its contents were saved.
    pub mappings: Mappings,
    /// Where the loader's own records can be found.
    pub loader: LoaderHints,
    /// The bits of a code pointer that are its address. The rest may be an authentication code.
    pub code_address_mask: u64,
    /// What came of the stop.
    pub fate: Fate,
    /// What was wrong with the input.
    pub warnings: Vec<Warning>,
}

/// What was running.
#[derive(Debug, Default)]
pub struct Process {
    /// Its id.
    pub pid: Option<u64>,
    /// The path that it was started by, which may be relative, or a script's.
    pub started_as: Option<PathBuf>,
    /// The command line.
    pub arguments: Vec<String>,
    /// The environment.
    pub environment: Environment,
}

/// One thread.
#[derive(Debug, Default)]
pub struct Thread {
    /// Its id.
    pub id: u64,
    /// Its name, where the format keeps one.
    pub name: Option<String>,
    /// Its general registers.
    pub registers: Registers,
    /// The low halves of its floating-point registers, in the order of [`Cpu::vector_registers`].
    pub vectors: Vec<u64>,
    /// Its latest fatal signals and where they arrived, oldest first, if it was traced.
    pub faults: Vec<(u64, Stop)>,
}

/// Addresses from the auxiliary vector that lead to the modules.
#[derive(Debug, Default)]
pub struct LoaderHints {
    /// The executable's entry point.
    pub entry: Option<u64>,
    /// The executable's program headers.
    pub program_headers: Option<u64>,
    /// The vdso's ELF header.
    pub vdso: Option<u64>,
}

impl Dump {
    /// With nothing known beyond these.
    fn new(
        format: &'static str,
        os: &'static str,
        cpu: &'static Cpu,
        threads: Vec<Thread>,
        memory: Arc<dyn Memory + Send>,
    ) -> Dump {
        Dump {
            format,
            os,
            cpu,
            threads,
            memory,
            process: Process::default(),
            stop: None,
            mappings: Mappings::default(),
            loader: LoaderHints::default(),
            code_address_mask: u64::MAX,
            fate: Fate::Ended,
            warnings: Vec::new(),
        }
    }
    /// Reads the dump at `path`, whose format and compression are recognised by content.
    pub fn open(path: &Path) -> Result<Dump, Error> {
        let mut warnings = Vec::new();
        let mut dump = elf_core::read(input::open(path, &mut warnings)?)?;
        dump.warnings.splice(..0, warnings);
        Ok(dump)
    }
}
