//! Why no report could be made.

use std::fmt;
use std::path::{Path, PathBuf};

use dump::Bytes;

/// An input that cannot be read. It displays as one line that says what the input is and what to
/// do.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    path: PathBuf,
    reason: String,
    is_about_a_program: bool,
}

/// The ways in which an input can be unreadable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It cannot be opened or read.
    Io,
    /// It is not a dump.
    NotADump,
    /// It is a dump from a system or a CPU that is not supported.
    Unsupported,
    /// It is a dump, but too little of it is left.
    Damaged,
    /// A path in the [`Options`](crate::Options) is wrong.
    InvalidOption,
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The input that it is about.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn from_dump(path: &Path, error: &dump::Error) -> Error {
        use dump::Error::*;
        let kind = match error {
            NotFound | PermissionDenied | Unpacking(_) | Io(_) => ErrorKind::Io,
            Folder | Empty | Binary(_) | Unrecognised(_) | ApportWithoutCore | NoStoppedThread => {
                ErrorKind::NotADump
            }
            NoCrashInText | ErrorWithoutCrash(_) | PanicWithoutStop(_) | CrashWithoutTrace(_)
            | StackWithoutStop | NoCrashUpTo(_) | NotALog => ErrorKind::NotADump,
            Unsupported(_) => ErrorKind::Unsupported,
            Damaged(_) | PastLimit(..) | UnpacksPastLimit(_) => ErrorKind::Damaged,
        };
        Error {
            kind,
            path: path.into(),
            reason: error.to_string(),
            is_about_a_program: matches!(error, Binary(_)),
        }
    }

    pub(crate) fn from_report(path: &Path, reason: String) -> Error {
        Error {
            kind: ErrorKind::Damaged,
            path: path.into(),
            reason,
            is_about_a_program: false,
        }
    }

    pub(crate) fn is_about_a_program(&self) -> bool {
        self.is_about_a_program
    }

    fn invalid_option(path: &Path, reason: String) -> Result<(), Error> {
        Err(Error {
            kind: ErrorKind::InvalidOption,
            path: path.into(),
            reason,
            is_about_a_program: false,
        })
    }

    pub(crate) fn unless_present(
        path: &Path,
        role: &str,
        is_right: fn(&Path) -> bool,
    ) -> Result<(), Error> {
        if is_right(path) {
            Ok(())
        } else {
            Error::invalid_option(path, format!("there is no such {role}; check the path"))
        }
    }

    pub(crate) fn unless_program(path: &Path) -> Result<(), Error> {
        const MAGICS: [&[u8]; 4] = [
            b"\x7fELF",
            b"\xcf\xfa\xed\xfe",
            b"\xca\xfe\xba\xbe",
            b"\xca\xfe\xba\xbf",
        ];
        let reason = match Bytes::map_regular_file(path) {
            Ok(bytes) if MAGICS.iter().any(|magic| bytes.starts_with(magic)) => return Ok(()),
            Ok(_) => String::from(
                "this is not an ELF executable or a Mach-O one; for a script, name its interpreter",
            ),
            Err(error) => format!("cannot read this executable: {error}; check the path"),
        };
        Error::invalid_option(path, reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let line = format!("{}: {}", self.path.display(), self.reason);
        formatter.write_str(&report::printable(&line))
    }
}

impl std::error::Error for Error {}
