//! What only a log can say.

use std::ops::Range;

use cpu::{Direction, Quoted};

/// What a log says, besides the stop and the frames.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Whether the process was Julia.
    pub is_julia: bool,
    /// Whether CPython printed it, with its own frames in place of the interpreter's.
    pub is_pythons: bool,
    /// The version of Julia.
    pub julia_version: Option<String>,
    /// Where Julia's top-level expression starts.
    pub expression: Option<String>,
    /// Whether the fault's own handler printed the frames, so that they start inside it.
    pub is_from_handler: bool,
    /// The instruction that a debugger marked, and its address.
    pub instruction: Option<(u64, Quoted)>,
    /// What the bad access was for.
    pub direction: Option<Direction>,
    /// How many bytes it had.
    pub size: Option<u32>,
    /// What the log leaves open about the stop.
    pub doubt: Option<Doubt>,
    /// Given for an internal error of rustc's.
    pub rustc: Option<LoggedRustc>,
    /// The innermost pass that LLVM says that it was running.
    pub llvm: Option<LoggedPass>,
    /// The innermost declaration that clang says that it was in.
    pub clang: Option<LoggedDeclaration>,
    /// Given where a sanitizer or Valgrind has printed the trace.
    pub check: Option<Check>,
}

/// Something else that would have left the same text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// It has the address 0 and no code. x86-64 gives that for a pointer outside the address space too.
    MayBeWild,
    /// It has no code, and the thread was in a call that only waits.
    MayBeSent,
    /// It has only a stack, which any process has.
    MayBeHealthy,
}

/// What rustc says after an internal error.
#[derive(Clone, Debug, Default)]
pub struct LoggedRustc {
    /// Such as `1.78.0`.
    pub version: Option<String>,
    /// The name and the description of each query, innermost first.
    pub queries: Vec<(String, String)>,
}

/// A pass of LLVM's.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the names, as printed")]
pub struct LoggedPass {
    pub pass: Option<String>,
    pub function: Option<String>,
    pub module: Option<String>,
}

/// A declaration that clang was at work on.
#[derive(Clone, Debug)]
pub struct LoggedDeclaration {
    /// Such as `parsing function body`.
    pub step: String,
    /// Its qualified name.
    pub name: String,
    /// `FILE:LINE:COLUMN`.
    pub location: Option<String>,
}

/// The report of a tool that checks a running program.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// Such as `AddressSanitizer`.
    pub tool: String,
    /// Its verdict, if that is one of the causes that we know.
    pub misuse: Option<Misuse>,
}

/// A verdict on a pointer, an index or a size.
#[derive(Clone, Debug, PartialEq)]
pub struct Misuse {
    /// What was wrong.
    pub defect: Defect,
    /// The address that was used.
    pub address: Option<u64>,
    /// The block or the variable that it is in or beside.
    pub region: Option<Range<u64>>,
    /// The name of that variable.
    pub variable: Option<String>,
}

/// What a checking tool has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is a cause of a crash")]
pub enum Defect {
    UseAfterFree,
    DoubleFree,
    InvalidFree,
    Overflow(Buffer),
    UseAfterReturn,
    UseAfterScope,
    BadIndex,
    BadSize,
    OutOfMemory,
}

/// Where a buffer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the places")]
pub enum Buffer {
    Heap,
    Stack,
    Global,
    /// The part of a container's block that has no elements yet.
    Container,
}

impl Misuse {
    pub(super) fn new(defect: Defect, address: Option<u64>) -> Misuse {
        Misuse {
            defect,
            address,
            region: None,
            variable: None,
        }
    }
}
