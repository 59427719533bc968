//! The compression formats that cores and debug sections come in.

use std::io::{self, BufRead, Cursor, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::invalid;
use crate::Bytes;

/// What `zstd --long=31` uses.
const LARGEST_WINDOW: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Zstd,
    Lz4,
    Xz,
    Gzip,
    Zlib,
}

/// Decompresses `bytes` as they are read, if they start like a compressed stream.
pub fn decompress(bytes: Bytes) -> Option<Box<dyn Read + Send>> {
    Some(Format::of(&bytes)?.decoder(Cursor::new(bytes)))
}

impl Format {
    pub fn of(start: &[u8]) -> Option<Format> {
        Some(match start {
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Format::Zstd,
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Format::Lz4,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Format::Xz,
            [0x1f, 0x8b, ..] => Format::Gzip,
            [method, flags, ..]
                if method & 0x8f == 8 && u16::from_be_bytes([*method, *flags]) % 31 == 0 && flags & 0x20 == 0 =>
            {
                Format::Zlib
            }
            _ => return None,
        })
    }

    pub fn decoder<'a>(self, source: impl BufRead + Send + 'a) -> Box<dyn Read + Send + 'a> {
        match self {
            Format::Zstd => {
                let mut frame = FrameDecoder::new();
                frame.set_max_window_size(LARGEST_WINDOW);
                Box::new(ZstdFrames { source, frame, failure: None })
            }
            Format::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(source))),
            Format::Xz => Box::new(lzma_rust2::XzReader::new(source, true)),
            Format::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Format::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(source)),
        }
    }
}

/// ruzstd's own reader stops after one frame. Parallel compressors and lld write many.
struct ZstdFrames<R> {
    source: R,
    frame: FrameDecoder,
    /// Reported once what was decoded before it has been read.
    failure: Option<io::Error>,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            if !self.frame.is_finished() {
                if self.frame.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1)).is_err() {
                    // The decoder holds back a whole window until the frame ends, so end it: an empty last block, and a checksum.
                    let _ = self.frame.decode_blocks(&[1, 0, 0, 0, 0, 0, 0][..], BlockDecodingStrategy::All);
                    self.failure = Some(invalid("the zstd stream is cut off or damaged"));
                }
                continue;
            }
            if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.frame.reset(&mut self.source) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                    io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
                }
                started => started.map_err(|_| invalid("a zstd header is damaged"))?,
            }
        }
        self.frame.read(buffer)
    }
}

/// lz4_flex reports an end after each frame.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
        }
    }
}
