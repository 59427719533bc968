//! From a path to a dump's own file, through whatever it is wrapped in.

mod apport;
mod compression;
mod spool;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use crate::{Error, Warning};
pub use compression::decompress;

/// Enough of the start to recognise any format.
const SAMPLE: u64 = 4096;
/// An apport report inside an archive has three wrappers.
const MOST_WRAPPERS: usize = 4;
const LONGEST_TEXT: u64 = 256 << 20;
const MACH_O_CORE: u8 = 4;

type Stream<'a> = Box<dyn BufRead + Send + 'a>;

pub(crate) enum Format {
    ElfCore,
    MachOCore,
    Minidump,
    Text,
}

impl Format {
    fn of(sample: &[u8]) -> Option<Format> {
        match sample {
            [0x7f, b'E', b'L', b'F', ..] => Some(Format::ElfCore),
            [0xcf, 0xfa, 0xed, 0xfe, _, _, _, _, _, _, _, _, MACH_O_CORE, ..] => Some(Format::MachOCore),
            [b'M', b'D', b'M', b'P', ..] => Some(Format::Minidump),
            [] | [b'#', b'!', ..] => None,
            _ if compression::Format::of(sample).is_some() || apport::is_report(sample) => None,
            _ => crate::text(sample).map(|_| Format::Text),
        }
    }
}

/// A plain file is read in place. Anything else is streamed into a temporary file.
pub(crate) fn open(path: &Path, warnings: &mut Vec<Warning>) -> Result<(Format, File), Error> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Error::Folder);
    }
    let mut stream: Stream = Box::new(BufReader::new(&file));
    for wrappers in 0..=MOST_WRAPPERS {
        let mut sample = Vec::new();
        match stream.by_ref().take(SAMPLE).read_to_end(&mut sample) {
            Err(error) if wrappers == 0 => return Err(error.into()),
            Err(error) if sample.is_empty() => return Err(Error::Damaged(format!("it cannot be unpacked: {error}"))),
            _ => stream = Box::new(Cursor::new(sample.clone()).chain(stream)),
        }
        if let Some(format) = Format::of(&sample) {
            let most = if matches!(format, Format::Text) { LONGEST_TEXT } else { u64::MAX - 1 };
            let file = match wrappers == 0 && metadata.is_file() {
                true => file.try_clone()?,
                false => spool::to_temporary_file(Box::new(stream.take(most + 1)), warnings)?,
            };
            let is_too_long = file.metadata()?.len() > most;
            return if is_too_long { Err(Error::Unrecognised("text of over 256 MiB")) } else { Ok((format, file)) };
        }
        stream = match compression::Format::of(&sample) {
            Some(format) => Box::new(BufReader::new(format.decoder(stream))),
            None if apport::is_report(&sample) => Box::new(BufReader::new(apport::core_dump(stream)?)),
            None => return Err(not_a_core(&sample)),
        };
    }
    Err(Error::Unrecognised("an archive within several others"))
}

fn not_a_core(sample: &[u8]) -> Error {
    match sample {
        [] => Error::Empty,

        [0xce, 0xfa, 0xed, 0xfe, _, _, _, _, _, _, _, _, MACH_O_CORE, ..] => {
            Error::Unsupported("32-bit Mach-O cores".into())
        }
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => Error::Binary("a macOS program"),
        [b'M', b'Z', ..] => Error::Binary("a Windows program"),
        [b'#', b'!', ..] => Error::Binary("a script"),
        [b'P', b'A', b'G', b'E', b'D', b'U', ..] => Error::Unsupported("Windows kernel dumps".into()),
        [b'P', b'K', 3, 4, ..] => Error::Unrecognised("a zip archive"),
        [b'B', b'Z', b'h', ..] => Error::Unrecognised("a bzip2 archive"),
        _ if sample.get(257..262) == Some(b"ustar") => Error::Unrecognised("a tar archive"),

        _ => Error::Unrecognised("data of an unknown kind"),
    }
}

fn invalid(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}
