//! What can be wrong with an input, or lacking in it, that still leaves a report to be made.

/// Why a dump tells less than it could. `report` puts each into words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A compressed stream was cut off or damaged, and only its start was read.
    UnpackingStopped {
        /// How many bytes had come out.
        unpacked: u64,
        /// What the decoder said.
        error: String,
    },
    /// A core ends before its segments do.
    TruncatedCore {
        /// The length of the file.
        size: u64,
        /// The length that its headers give it.
        whole_size: u64,
    },
    /// Some of a core's notes cannot be read.
    DamagedNotes,
    /// The arguments are known only from the 80 bytes that a core's notes keep.
    PartialCommandLine,
    /// A minidump ends before its streams or stacks do.
    TruncatedMinidump,
    /// Some threads have no program counter.
    MissingRegisters {
        /// Their ids.
        threads: Vec<u64>,
    },
    /// An Apple crash report ends before its list of binary images.
    MissingImages,
    /// The kernel wrote a core that records no signal, and no thread shows one.
    NoThreadCrashed,
    /// A core records no signal, and lacks the code that would bear out the crashed thread's record.
    UncertainThread,
    /// The dump was made on a later fault than the one that it now shows.
    OfLaterFault {
        /// Whether the thread that had the first one ran on after it.
        has_gone_on: bool,
    },
    /// A debugger's target does not list its mappings.
    MissingMappings,
    /// The input is a log.
    OnlyALog {
        /// The first thing that a dump would add.
        lack: Lack,
        /// The command that would capture the crash, if there is one.
        capture: Option<String>,
    },
    /// Someone left frames out of a log's stack.
    FramesCutOut,
    /// A log is past a limit, and its end was not read.
    LogReadInPart {
        /// How many lines were.
        lines: usize,
    },
    /// A log has more crashes than the one that was read.
    SeveralCrashes {
        /// How many in all.
        count: usize,
        /// Whether a limit stopped the counting.
        may_be_more: bool,
        /// The line at which the one that was read starts.
        line: usize,
    },
    /// The log that came with a dump has another signal or stack, and was not used.
    LogOfAnotherCrash,
    /// The log that came with a dump has Python's frames, which cannot be compared with the machine's.
    LogOfPython,
    /// The log that came with a dump fits it and was used, but has another process id.
    LogOfAnotherProcess {
        /// The dump's process id.
        in_dump: u64,
        /// The log's.
        in_log: u64,
    },
}

/// What a log cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// Where the crash was.
    Stack,
    /// The address of a fault.
    Address,
    /// The values of variables.
    Values,
}

impl Flaw {
    /// Whether the process may have had threads that the dump lacks.
    pub fn may_hide_threads(&self) -> bool {
        matches!(
            self,
            Flaw::DamagedNotes | Flaw::TruncatedMinidump | Flaw::MissingRegisters { .. }
        )
    }
    /// That of a core of `size` bytes, if it should have more.
    pub(crate) fn of_core_size(size: u64, whole_size: u64) -> Option<Flaw> {
        (size < whole_size).then_some(Flaw::TruncatedCore { size, whole_size })
    }
}
