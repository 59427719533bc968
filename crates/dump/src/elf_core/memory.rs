//! The memory in a core's `PT_LOAD` segments.

use cpu::Memory;

use crate::Bytes;

pub(super) struct Segment {
    pub start: u64,
    /// What the file holds of it. The rest is unavailable, not zero.
    pub bytes: Bytes,
}

pub(super) struct Segments(Vec<Segment>);

impl Segments {
    pub fn new(mut segments: Vec<Segment>) -> Self {
        segments.retain(|segment| !segment.bytes.is_empty());
        segments.sort_by_key(|segment| segment.start);
        Segments(segments)
    }
}

impl Memory for Segments {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let first = self.0.partition_point(|segment| segment.start <= address).saturating_sub(1);
        let mut done = 0;
        for segment in &self.0[first..] {
            let length = (segment.start, &*segment.bytes).read(address.wrapping_add(done as u64), &mut buffer[done..]);
            done += length;
            if length == 0 || done == buffer.len() {
                break;
            }
        }
        done
    }
}
