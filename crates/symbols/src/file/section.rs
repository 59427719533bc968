//! A section's contents, whether or not they are compressed.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use dump::Bytes;

use super::inflate::{Excerpts, Inflating, LARGE};
use crate::damage::DamageLog;
use crate::limits::most_inflated;
use crate::{ReadError, hex, lock};

/// The most that one section may inflate to.
const LARGEST: u64 = 16 << 30;

pub(crate) struct Section {
    pub name: String,
    /// Empty unless the section is loaded.
    pub addresses: Range<u64>,
    pub is_code: bool,
    /// The size of its contents once inflated, within the limits.
    pub size: u64,
    stored: Bytes,
    compression: Option<Box<Compression>>,
}

struct Compression {
    claimed_size: u64,
    damage: DamageLog,
    /// Its files in the cache, without their extensions.
    cached: OnceLock<PathBuf>,
    excerpts: OnceLock<Mutex<Excerpts>>,
    contents: OnceLock<Result<Mutex<Inflating>, ReadError>>,
}

impl Section {
    pub fn new(name: String, addresses: Range<u64>, is_code: bool, contents: Bytes) -> Section {
        Section {
            name,
            addresses,
            is_code,
            size: contents.len() as u64,
            stored: contents,
            compression: None,
        }
    }

    /// The section that this one's bytes inflate to.
    pub fn inflating_to(self, claimed_size: u64, damage: &DamageLog) -> Section {
        Section {
            size: claimed_size
                .min(LARGEST)
                .min(most_inflated(self.stored.len())),
            compression: Some(Box::new(Compression {
                claimed_size,
                damage: damage.clone(),
                cached: OnceLock::new(),
                excerpts: OnceLock::new(),
                contents: OnceLock::new(),
            })),
            ..self
        }
    }

    pub fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// Whether it takes long to inflate.
    pub fn is_slow(&self) -> bool {
        self.is_compressed() && self.size >= LARGE
    }

    /// Spares later runs most of the inflating.
    pub fn cache_in(&self, folder: &Path, build_id: &[u8]) {
        if let Some(compression) = &self.compression {
            // One build may be compressed in several ways. A stream ends in its checksum.
            let length = self.stored.len();
            let ending = crc32fast::hash(&self.stored[length.saturating_sub(4096)..]);
            let name = format!("{}-{length:x}-{ending:08x}", hex(build_id));
            compression.cached.get_or_init(|| folder.join(name));
        }
    }

    /// See [`Bytes::release`].
    pub fn release(&self) {
        self.stored.release();
    }

    pub fn all(&self) -> Bytes {
        self.part(0, self.size)
    }

    /// From `start` on: at least `length` bytes, if the section has them and they can be inflated.
    pub fn part(&self, start: u64, length: u64) -> Bytes {
        self.part_in_cells(start, length, 1)
    }

    /// Whole cells of this size are inflated.
    fn part_in_cells(&self, start: u64, length: u64, cell: u64) -> Bytes {
        let Some(compression) = &self.compression else {
            return self.stored.slice(start, u64::MAX);
        };
        if compression.claimed_size > self.size {
            compression
                .damage
                .record(&self.name, ReadError::PastLimit(self.size));
        }
        let length = length.min(self.size.saturating_sub(start));
        let cells = start / cell * cell
            ..start
                .saturating_add(length)
                .div_ceil(cell)
                .saturating_mul(cell);
        let Some(stem) = compression.cached.get() else {
            return self.inflate(compression, cells, start);
        };
        let excerpts = compression
            .excerpts
            .get_or_init(|| Mutex::new(Excerpts::new(stem)));
        if let Some(known) = lock(excerpts).get(start, length) {
            return known;
        }
        // No more than this, or a caller could come to need what a later run lacks.
        let bytes = self.inflate(compression, cells, start).slice(0, length);
        if bytes.len() as u64 == length {
            lock(excerpts).add(start, bytes.clone());
        }
        bytes
    }

    fn inflating<'a>(
        &self,
        compression: &'a Compression,
    ) -> &'a Result<Mutex<Inflating>, ReadError> {
        let cached = compression.cached.get().map(PathBuf::as_path);
        let open = || Inflating::new(&self.stored, self.size, cached).map(Mutex::new);
        compression.contents.get_or_init(open)
    }

    /// If it is slow, makes any part of it quick to reach, in the background.
    pub fn survey(&self) {
        if let Some(compression) = &self.compression
            && self.is_slow()
            && let Ok(contents) = self.inflating(compression)
        {
            lock(contents).survey();
        }
    }

    /// All that there is from `start` on, once `wanted` has been inflated.
    fn inflate(&self, compression: &Compression, wanted: Range<u64>, start: u64) -> Bytes {
        let record = |cause| compression.damage.record(&self.name, cause);
        let mut contents = match self.inflating(compression) {
            Ok(contents) => lock(contents),
            Err(cause) => {
                record(cause.clone());
                return Bytes::default();
            }
        };
        if let Err(cause) = contents.inflate(wanted) {
            record(cause);
        }
        contents.kept_from(start)
    }

    /// For a record that does not say how long it is. `parse` gets ever more, until it has an answer
    /// or is told that this is all.
    pub fn parse_at<T>(
        &self,
        start: u64,
        mut parse: impl FnMut(Bytes, bool) -> Option<T>,
    ) -> Option<T> {
        // Going back into a large section costs as much as this, and neighbours are wanted next.
        let cell = if self.is_slow() {
            (self.size / 1024).next_power_of_two()
        } else {
            1
        };
        let mut length = 128;
        loop {
            let bytes = self.part_in_cells(start, length, cell);
            let found = bytes.len() as u64;
            let is_all = found < length || start.saturating_add(found) >= self.size;
            match parse(bytes, is_all) {
                None if !is_all => length = 2 * found,
                answer => return answer,
            }
        }
    }
}
