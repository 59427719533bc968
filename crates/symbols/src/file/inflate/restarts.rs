//! The places where a large section can be entered, one for each of its equal parts. A file in the
//! cache keeps them for later runs.
//!
//! Each has a slot of its own there, with a checksum. So runs in parallel write the same bytes to the
//! same place, and whatever is torn, damaged or absent is just found again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::cache;
use super::deflate::{Deflate, Restart, WINDOW};

pub(super) const PARTS: u64 = 128;
/// The checksum, the position and the bit.
const HEADER: usize = 24;
const SLOT: usize = HEADER + WINDOW;

pub(super) struct Restarts {
    part: u64,
    known: Vec<Option<Restart>>,
    file: Option<File>,
}

impl Restarts {
    /// `cached` is the file without its extension.
    pub fn new(size: u64, cached: Option<&Path>) -> Restarts {
        let open = |stem: &Path| {
            let path = stem.with_added_extension(cache::RESTARTS);
            let failed = |error: &_| log::debug!(target: "file", "{}: {error}", path.display());
            cache::open(&path).inspect_err(failed).ok()
        };
        let mut known = vec![None; PARTS as usize + 1];
        known[0] = Some(Restart::default());
        Restarts {
            part: size.div_ceil(PARTS),
            known,
            file: cached.and_then(open),
        }
    }

    fn slot(&self, position: u64) -> usize {
        (position / self.part).min(PARTS) as usize
    }

    /// The last one that is not past `position`, nor in a part before that of `earliest`.
    pub fn before(&mut self, position: u64, earliest: u64) -> Option<&Restart> {
        let slot = (self.slot(earliest)..=self.slot(position))
            .rev()
            .find(|&slot| {
                if self.known[slot].is_none() {
                    self.known[slot] = self.load(slot);
                }
                self.known[slot]
                    .as_ref()
                    .is_some_and(|it| it.position <= position)
            })?;
        self.known[slot].as_ref()
    }

    /// Keeps the place that `deflate` is at, after `position` bytes, if its part has none yet.
    pub fn note(&mut self, deflate: &Deflate, position: u64) {
        let slot = self.slot(position);
        if self.known[slot].is_none()
            && let Some(restart) = deflate.restart(position)
        {
            // A full disk costs only time.
            self.file
                .take_if(|file| store(file, slot, &restart).is_err());
            self.known[slot] = Some(restart);
        }
    }

    fn load(&self, slot: usize) -> Option<Restart> {
        let (mut file, mut bytes) = (self.file.as_ref()?, vec![0; SLOT]);
        file.seek(SeekFrom::Start((slot * SLOT) as u64)).ok()?;
        file.read_exact(&mut bytes).ok()?;
        let [checksum, position, bit] = [0, 8, 16].map(|at| cpu::little_endian(&bytes[at..at + 8]));
        let is_sound =
            checksum == u64::from(crc32fast::hash(&bytes[8..])) && self.slot(position) == slot;
        is_sound.then(|| Restart {
            position,
            bit,
            window: bytes.split_off(HEADER),
        })
    }
}

fn store(file: &mut File, slot: usize, restart: &Restart) -> io::Result<()> {
    let Restart {
        position,
        bit,
        window,
    } = restart;
    let body = [&position.to_le_bytes()[..], &bit.to_le_bytes(), window].concat();
    let checksum = u64::from(crc32fast::hash(&body)).to_le_bytes();
    file.seek(SeekFrom::Start((slot * SLOT) as u64))?;
    file.write_all(&[&checksum[..], &body].concat())
}
