//! Why a process stopped.

/// A fatal signal, with whatever the system recorded about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The signal.
    pub signal: Signal,
    /// The name of its `si_code`.
    pub code: Option<&'static str>,
    /// What that code means.
    pub cause: Cause,
    /// The faulting address, where the system gave a meaningful one.
    pub address: Option<u64>,
}

/// A signal that dumps core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "see `name`")]
pub enum Signal {
    Segmentation,
    Bus,
    Arithmetic,
    Illegal,
    Trap,
    Abort,
    Quit,
    BadSystemCall,
    CpuLimit,
    FileSizeLimit,
}

/// What raised a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Nothing was recorded.
    Unknown,
    /// The process with this id sent it. It may be the crashed one.
    SentBy(u64),
    /// The kernel raised it and gave no details.
    Kernel,
    /// Nothing is mapped at the address.
    Unmapped,
    /// The mapping forbids the access.
    Forbidden,
    /// The mapping has nothing behind it.
    NoBacking,
    /// The address is misaligned.
    Misaligned,
    /// Integer division.
    IntegerDivision,
    /// Another exception of the CPU, which the code names.
    Other,
}

/// What came of a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The process died.
    Ended,
    /// A debugger made the dump, so the process may have gone on.
    Unrecorded,
    /// A debugger is holding the signal back.
    Pending {
        /// Whether the process would catch it, if that is known.
        has_handler: Option<bool>,
    },
}

impl Signal {
    /// The signal with this name in C.
    pub fn named(name: &str) -> Option<Signal> {
        (1..32).filter_map(crate::linux::signal).find(|signal| signal.name() == name)
    }
    /// Its name in C.
    pub fn name(self) -> &'static str {
        match self {
            Signal::Segmentation => "SIGSEGV",
            Signal::Bus => "SIGBUS",
            Signal::Arithmetic => "SIGFPE",
            Signal::Illegal => "SIGILL",
            Signal::Trap => "SIGTRAP",
            Signal::Abort => "SIGABRT",
            Signal::Quit => "SIGQUIT",
            Signal::BadSystemCall => "SIGSYS",
            Signal::CpuLimit => "SIGXCPU",
            Signal::FileSizeLimit => "SIGXFSZ",
        }
    }

    /// Whether an instruction can raise it.
    pub fn is_fault(self) -> bool {
        matches!(self, Signal::Segmentation | Signal::Bus | Signal::Arithmetic | Signal::Illegal | Signal::Trap)
    }
}

impl From<Signal> for Stop {
    fn from(signal: Signal) -> Self {
        Stop { signal, code: None, cause: Cause::Unknown, address: None }
    }
}
