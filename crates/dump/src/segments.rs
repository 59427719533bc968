//! Memory that lies in pieces in a dump's file.

use cpu::Memory;

use crate::paged::Paged;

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
    pub fn new(file: Paged, mut segments: Vec<Segment>) -> Self {
        segments.retain(|segment| segment.size > 0);
        segments.sort_by_key(|segment| segment.start);
        // A minidump may save some memory twice.
        segments.dedup_by(|later, earlier| {
            later.start.saturating_add(later.size) <= earlier.start.saturating_add(earlier.size)
        });
        Segments { file, sorted: segments }
    }
}

impl Memory for Segments {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let first = self.sorted.partition_point(|segment| segment.start <= address).saturating_sub(1);
        let mut done = 0;
        for segment in &self.sorted[first..] {
            let into = address.wrapping_add(done as u64).wrapping_sub(segment.start);
            let wanted = segment.size.saturating_sub(into).min((buffer.len() - done) as u64) as usize;
            let length = self.file.read(segment.offset.wrapping_add(into), &mut buffer[done..][..wanted]);
            done += length;
            if length == 0 || done == buffer.len() {
                break;
            }
        }
        done
    }
}
