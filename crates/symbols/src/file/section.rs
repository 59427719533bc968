//! A section's contents, inflated only as far as someone has asked.

use std::io::Read;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use dump::Bytes;

use crate::limits::most_inflated;

/// The most that one section may inflate to.
const LARGEST: u64 = 16 << 30;
/// Inflating less than this at a time would only add copies.
const SMALLEST_STEP: u64 = 64 << 10;

pub(crate) struct Section {
    pub name: String,
    /// Empty unless the section is loaded.
    pub addresses: Range<u64>,
    pub is_code: bool,
    /// The size of its contents once inflated.
    pub size: u64,
    contents: Mutex<Contents>,
}

struct Contents {
    ready: Bytes,
    rest: Rest,
}

enum Rest {
    Compressed(Bytes),
    Inflating(Box<dyn Read + Send>),
    Nothing,
}

impl Section {
    pub fn new(name: String, addresses: Range<u64>, is_code: bool, stored: Bytes, inflated_size: Option<u64>) -> Self {
        let size = inflated_size.map_or(stored.len() as u64, |size| size.min(LARGEST).min(most_inflated(stored.len())));
        let contents = match inflated_size {
            Some(_) => Contents { ready: Bytes::default(), rest: Rest::Compressed(stored) },
            None => Contents { ready: stored, rest: Rest::Nothing },
        };
        Section { name, addresses, is_code, size, contents: Mutex::new(contents) }
    }

    pub fn all(&self) -> Bytes {
        self.through(self.size)
    }

    /// At least the first `end` bytes, if the section has them.
    pub fn through(&self, end: u64) -> Bytes {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let Contents { ready, rest } = &mut *contents;
        if let Rest::Compressed(stored) = rest {
            *rest = dump::decompress(stored.clone()).map_or(Rest::Nothing, Rest::Inflating);
        }
        let length = ready.len() as u64;
        if let Rest::Inflating(decoder) = rest
            && length < end.min(self.size)
        {
            // Readers keep the old buffer alive, so grow by enough that the copies stay in proportion.
            let wanted = end.saturating_add(SMALLEST_STEP).max(length + length / 2).min(self.size);
            let mut grown = Vec::new();
            if grown.try_reserve_exact(wanted as usize).is_err() {
                return ready.clone();
            }
            grown.extend_from_slice(ready);
            let _ = decoder.take(wanted - length).read_to_end(&mut grown);
            if (grown.len() as u64) < wanted || wanted == self.size {
                *rest = Rest::Nothing;
            }
            *ready = grown.into();
        }
        ready.clone()
    }
}
