//! A dump's bytes, read a page at a time.
//!
//! A mapping would do, but Linux maps 16 pages for each one touched: 128 MiB for the tops of 2,000 stacks.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use cpu::Memory;

const PAGE: u64 = 4096;
/// A prime, so that stacks of the same size do not all compete for one place.
const CACHED_PAGES: usize = 251;

pub(crate) struct PagedFile(Mutex<Cache>);

struct Cache {
    file: File,
    /// Each page's number and bytes, at its number modulo the length.
    pages: Vec<(Option<u64>, Vec<u8>)>,
}

impl PagedFile {
    pub fn new(file: File) -> Self {
        PagedFile(Mutex::new(Cache { file, pages: vec![(None, Vec::new()); CACHED_PAGES] }))
    }
}

impl Cache {
    /// Short or empty past the end of the file, or where it cannot be read.
    fn page(&mut self, number: u64) -> &[u8] {
        let (cached, bytes) = &mut self.pages[(number % CACHED_PAGES as u64) as usize];
        if cached.replace(number) != Some(number) {
            bytes.clear();
            bytes.reserve_exact(PAGE as usize);
            let _ =
                self.file.seek(SeekFrom::Start(number * PAGE)).and_then(|_| (&self.file).take(PAGE).read_to_end(bytes));
        }
        bytes
    }
}

/// Addresses are offsets in the file.
impl Memory for PagedFile {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut done = 0;
        while let Some(at) = offset.checked_add(done as u64).filter(|_| done < buffer.len()) {
            match (at / PAGE * PAGE, cache.page(at / PAGE)).read(at, &mut buffer[done..]) {
                0 => break,
                length => done += length,
            }
        }
        done
    }
}
