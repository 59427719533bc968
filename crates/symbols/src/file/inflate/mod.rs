//! A compressed section, inflated only as far as someone has asked. Of a large one, only what was
//! asked for is kept.

mod cache;
mod deflate;
mod excerpts;
mod restarts;

use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use dump::{Bytes, Sparse};

use crate::{ReadError, lock, parallel};
use deflate::{Deflate, Restart};
pub(super) use excerpts::Excerpts;
use restarts::Restarts;

/// Below this size, going back would cost more than keeping everything.
pub(super) const LARGE: u64 = 8 << 20;
/// The decoder is fast only with room to write in.
const PIECE: usize = 64 << 10;
const PAGE: u64 = 4096;

pub(super) struct Inflating {
    kept: Sparse,
    decoder: Decoder,
    /// Has what the decoder gave last, which lies at `latest` in the section.
    piece: Vec<u8>,
    latest: Range<u64>,
    /// Where the section ends, or its damage starts.
    end: u64,
}

enum Decoder {
    Forward(Box<dyn Read + Send>),
    Restartable(Deflate, Bytes, Arc<Mutex<Restarts>>),
}

impl Inflating {
    /// `cached` names a file that makes the next run quick.
    pub fn new(stored: &Bytes, size: u64, cached: Option<&Path>) -> Result<Inflating, ReadError> {
        let length = usize::try_from(size).or(Err(ReadError::NoRoom))?;
        let kept = Sparse::new(length).or(Err(ReadError::NoRoom))?;
        let decoder = Decoder::new(stored, size, cached).ok_or(ReadError::DamagedStream)?;
        Ok(Inflating {
            kept,
            decoder,
            piece: vec![0; PIECE.min(length)],
            latest: 0..0,
            end: size,
        })
    }

    /// As much as there is from `start` on without a gap.
    pub fn kept_from(&self, start: u64) -> Bytes {
        self.kept.run_from(start.min(self.end) as usize)
    }

    /// Has another thread find the places where the rest can be entered.
    pub fn survey(&self) {
        if let Decoder::Restartable(_, input, restarts) = &self.decoder {
            let (input, restarts, size) = (input.clone(), Arc::downgrade(restarts), self.end);
            parallel::in_background(move || _ = survey(input, size, &restarts));
        }
    }

    /// What came before an error is kept, and the error is given once.
    pub fn inflate(&mut self, wanted: Range<u64>) -> Result<(), ReadError> {
        let end = wanted
            .end
            .min(self.end)
            .next_multiple_of(PAGE)
            .min(self.end);
        let mut next = wanted.start.min(end) / PAGE * PAGE;
        loop {
            next += self.kept_from(next).len() as u64;
            if next >= end {
                return Ok(());
            }
            if let Err(error) = self.move_to(next) {
                self.end = self.latest.end;
                return Err(ReadError::of_stream(error));
            }
            self.keep(next..end.min(self.latest.end));
        }
    }

    fn keep(&mut self, part: Range<u64>) {
        let within = |position: u64| (position - self.latest.start) as usize;
        self.kept.fill(
            part.start as usize,
            &self.piece[within(part.start)..within(part.end)],
        );
    }

    /// Until the latest piece has this position.
    fn move_to(&mut self, position: u64) -> io::Result<()> {
        if let Decoder::Restartable(deflate, input, restarts) = &mut self.decoder {
            let earliest = if position < self.latest.start {
                0
            } else {
                self.latest.end
            };
            if let Some(restart) = lock(restarts).before(position, earliest)
                && (restart.position > earliest || position < self.latest.start)
            {
                *deflate = Deflate::at(input.clone(), restart).ok_or(io::ErrorKind::InvalidData)?;
                self.latest = restart.position..restart.position;
            }
        }
        while self.latest.end <= position {
            let start = self.latest.end;
            let room = &mut self.piece[..(self.end - start).min(PIECE as u64) as usize];
            let length = self.decoder.read(room, start)?;
            if length == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.latest = start..start + length as u64;
            if let Decoder::Forward(_) = self.decoder {
                self.keep(self.latest.clone());
            }
        }
        Ok(())
    }
}

/// Ends with the stream, at any damage, or when nobody has the section any more.
fn survey(input: Bytes, size: u64, restarts: &Weak<Mutex<Restarts>>) -> Option<()> {
    let start = lock(&*restarts.upgrade()?).before(size, 0)?.clone();
    let (mut deflate, mut position) = (Deflate::at(input, &start)?, start.position);
    let mut piece = vec![0; PIECE];
    while position < size
        && let Ok(length @ 1..) = deflate.read(&mut piece)
    {
        position += length as u64;
        lock(&*restarts.upgrade()?).note(&deflate, position);
    }
    Some(())
}

impl Decoder {
    /// zlib's checksum is at the end, which is seldom reached, so it is not worth computing.
    fn new(stored: &Bytes, size: u64, cached: Option<&Path>) -> Option<Decoder> {
        if !stored.starts_with(&[0x78]) {
            return dump::decompress(stored.clone()).map(Decoder::Forward);
        }
        let input = stored.slice(2, u64::MAX);
        if size < LARGE {
            let decoder = flate2::bufread::DeflateDecoder::new(Cursor::new(input));
            return Some(Decoder::Forward(Box::new(decoder)));
        }
        let deflate = Deflate::at(input.clone(), &Restart::default())?;
        Some(Decoder::Restartable(
            deflate,
            input,
            Arc::new(Mutex::new(Restarts::new(size, cached))),
        ))
    }

    fn read(&mut self, room: &mut [u8], position: u64) -> io::Result<usize> {
        match self {
            Decoder::Forward(decoder) => decoder.read(room),
            Decoder::Restartable(deflate, _, restarts) => {
                let length = deflate.read(room)?;
                lock(restarts).note(deflate, position + length as u64);
                Ok(length)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Text that deflate stores in many blocks, and its compressed form.
    fn sample() -> (Vec<u8>, Bytes) {
        let line = |it: u64| format!("{}\n", it.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44);
        let plain = String::from_iter((0..1_400_000).map(line)).into_bytes();
        let mut stored = Vec::new();
        let mut encoder = flate2::read::ZlibEncoder::new(&plain[..], flate2::Compression::new(2));
        encoder.read_to_end(&mut stored).unwrap();
        assert!(plain.len() as u64 > LARGE);
        (plain, stored.into())
    }

    /// Reads in an order that goes back and forth.
    fn check(plain: &[u8], stored: &Bytes, cached: &Path) {
        let mut section = Inflating::new(stored, plain.len() as u64, Some(cached)).unwrap();
        for step in [60, 3, 99, 59, 0, 61, 30, 31, 2] {
            let start = plain.len() / 100 * step;
            let end = plain.len().min(start + 200_000);
            section.inflate(start as u64..end as u64).unwrap();
            assert!(
                section
                    .kept_from(start as u64)
                    .starts_with(&plain[start..end]),
                "{step}"
            );
        }
        assert!(section.kept_from(plain.len() as u64 / 2).is_empty());
    }

    #[test]
    fn any_part_is_the_same_with_no_cache_a_sound_one_or_a_damaged_one() {
        let ((plain, stored), folder) = (sample(), tempfile::tempdir().unwrap());
        let (stem, file) = (
            folder.path().join("info"),
            folder.path().join("info.restarts"),
        );
        check(&plain, &stored, &stem);
        check(&plain, &stored, &stem);

        // Only the cache leads past a stream's damaged start.
        let mut broken = stored.to_vec();
        broken[2..1000].fill(0xff);
        let (size, last) = (plain.len() as u64, plain.len() - 10);
        let end = |cached| {
            let mut section = Inflating::new(&broken.clone().into(), size, cached)?;
            section
                .inflate(last as u64..size)
                .map(|()| section.kept_from(last as u64).to_vec())
        };
        assert_eq!(end(Some(&stem)), Ok(plain[last..].to_vec()));
        assert_eq!(end(None), Err(ReadError::DamagedStream));

        let mut cache = std::fs::read(&file).unwrap();
        cache.iter_mut().step_by(50_001).for_each(|byte| *byte ^= 1);
        std::fs::write(&file, &cache[..cache.len() * 9 / 10]).unwrap();
        check(&plain, &stored, &stem);
    }

    #[test]
    fn a_survey_leads_to_every_part() {
        let (plain, stored) = sample();
        let (size, input) = (plain.len() as u64, stored.slice(2, u64::MAX));
        let restarts = Arc::new(Mutex::new(Restarts::new(size, None)));
        survey(input.clone(), size, &Arc::downgrade(&restarts)).unwrap();
        for wanted in [size / 3, size / 2, size - 1] {
            let restart = lock(&restarts).before(wanted, 0).unwrap().clone();
            assert!(wanted - restart.position < size / 16, "{wanted}");
            let mut found = [0; 100];
            let mut deflate = Deflate::at(input.clone(), &restart).unwrap();
            deflate.read_exact(&mut found).unwrap();
            assert!(plain[restart.position as usize..].starts_with(&found));
        }
    }
}
