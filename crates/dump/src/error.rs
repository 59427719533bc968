//! What can be wrong with an input. Each message says what the input is and what to do.

use std::io;

/// Why no report can be made.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("no such file; pass the path of a core dump")]
    NotFound,
    #[error("no permission to read it; run as its owner, or make a readable copy with sudo")]
    PermissionDenied,
    #[error("this is a folder; pass a core dump inside it")]
    Folder,
    #[error(
        "the file is empty; if it should be a core, run `ulimit -c unlimited`, check the disk \
         and crash again"
    )]
    Empty,
    #[error(
        "this is {0}, not a core dump; pass the core, and name a program with --exe only if it \
         is not found"
    )]
    Binary(&'static str),
    #[error(
        "this is {0}, not a core dump; pass a core, a minidump, an Apple crash report or a log, \
         plain or in zstd, lz4, xz or gzip"
    )]
    Unrecognised(&'static str),
    #[error(
        "this is text with no crash in it; looked for an Apple or Android crash report, the \
         kernel's and systemd's lines, a stop in GDB or LLDB, and the traces of rustc, LLVM, Julia, \
         Python, Go, the JVM, the sanitizers, Valgrind, glog, Abseil, folly and backtrace_symbols"
    )]
    NoCrashInText,
    #[error(
        "no crash in this text, only the fatal error \"{0}\"; no fault ended the process, so \
         there is no core to capture"
    )]
    ErrorWithoutCrash(String),
    #[error(
        "no crash in this text, only the panic \"{0}\"; if that aborted the process, capture it \
         with `analyze run -- COMMAND`"
    )]
    PanicWithoutStop(String),
    #[error(
        "no crash trace in this text, only \"{0}\"; capture the crash with `analyze run -- COMMAND`"
    )]
    CrashWithoutTrace(String),
    #[error("no crash in this text, only a stack; include the line above it that names the signal")]
    StackWithoutStop,
    #[error(
        "no crash in the first {0} lines, and the rest is past Coroner's limit; pass only the end, with `tail`"
    )]
    NoCrashUpTo(usize),
    #[error("this is not text; --log takes what the crashed program printed")]
    NotALog,
    #[error("this apport report holds no core dump; run `ulimit -c unlimited` and crash again")]
    ApportWithoutCore,
    #[error("no thread is stopped; interrupt the process first")]
    NoStoppedThread,
    #[error(
        "{0} are not supported; Coroner reads dumps from Linux, macOS and Windows, on x86 and Arm"
    )]
    Unsupported(String),
    #[error("{0}; get a whole copy, or run `ulimit -c unlimited` and crash again")]
    Damaged(String),
    #[error(
        "it has more than {0} {1}, which is Coroner's limit; it is probably damaged, so get \
         another copy"
    )]
    PastLimit(usize, &'static str),
    #[error("it unpacks to {0}, which is Coroner's limit; if you trust it, unpack it yourself")]
    UnpacksPastLimit(&'static str),
    #[error("cannot unpack it into the temporary folder: {0}; set TMPDIR to a folder with room")]
    Unpacking(io::Error),
    #[error("cannot read it: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Error::NotFound,
            io::ErrorKind::PermissionDenied => Error::PermissionDenied,
            _ => Error::Io(error),
        }
    }
}
