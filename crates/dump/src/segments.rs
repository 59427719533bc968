//! Memory that lies in pieces in a dump's file.

use std::fs::File;

use cpu::Memory;

use crate::paged::Paged;

/// Segments that share bytes could make a small file stand for any amount of memory.
const MOST_USES_OF_THE_FILE: u64 = 16;

pub(crate) struct Segment {
    pub start: u64,
    pub offset: u64,
    /// How much of it was saved. The rest is unavailable, not zero.
    pub size: u64,
}

pub(crate) struct Segments {
    file: Paged,
    sorted: Vec<Segment>,
}

impl Segments {
    pub fn new(file: File, mut segments: Vec<Segment>) -> Self {
        segments.retain(|segment| segment.size > 0);
        segments.sort_by_key(|segment| segment.start);
        // A minidump may save some memory twice.
        segments.dedup_by(|later, earlier| {
            later.start.saturating_add(later.size) <= earlier.start.saturating_add(earlier.size)
        });
        let length = file.metadata().map_or(u64::MAX, |metadata| metadata.len());
        let mut room = length.saturating_mul(MOST_USES_OF_THE_FILE);
        segments.retain(|segment| {
            let held = segment.size.min(length.saturating_sub(segment.offset));
            let fits = held <= room;
            if fits {
                room -= held;
            }
            fits
        });
        Segments {
            file: Paged::file(file),
            sorted: segments,
        }
    }

    /// `segments` are a process's mappings, and `memory` has each at its address.
    pub fn of_process(memory: File, mut segments: Vec<Segment>) -> Self {
        segments.retain(|segment| segment.size > 0);
        for segment in &mut segments {
            segment.offset = segment.start;
        }
        Segments {
            file: Paged::file(memory),
            sorted: segments,
        }
    }
}

impl Memory for Segments {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let first = self
            .sorted
            .partition_point(|segment| segment.start <= address)
            .saturating_sub(1);
        let mut done = 0;
        for segment in &self.sorted[first..] {
            let into = address
                .wrapping_add(done as u64)
                .wrapping_sub(segment.start);
            let wanted = segment
                .size
                .saturating_sub(into)
                .min((buffer.len() - done) as u64) as usize;
            if wanted == 0 {
                break;
            }
            let length = self.file.read(
                segment.offset.saturating_add(into),
                &mut buffer[done..][..wanted],
            );
            done += length;
            if length == 0 || done == buffer.len() {
                break;
            }
        }
        done
    }

    fn may_hold(&self, addresses: &std::ops::Range<u64>) -> bool {
        let below = self
            .sorted
            .partition_point(|segment| segment.start < addresses.end);
        self.sorted[..below]
            .last()
            .is_some_and(|segment| segment.start.saturating_add(segment.size) > addresses.start)
    }
}
