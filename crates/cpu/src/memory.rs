//! Reading another process's address space.

/// An address space, whatever stands behind it.
pub trait Memory: Sync {
    /// Copies the bytes at `address` into `buffer`, up to the first that is not available. Returns
    /// how many.
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize;

    /// False if none of `addresses` is available, where that can be told without reading.
    fn may_hold(&self, _addresses: &std::ops::Range<u64>) -> bool {
        true
    }

    /// Whether the program can have changed the word at `address`.
    fn may_change(&self, _address: u64) -> bool {
        false
    }

    /// A little-endian integer of up to 8 bytes.
    fn integer(&self, address: u64, size: u8) -> Option<u64> {
        let mut bytes = [0; 8];
        let wanted = bytes.get_mut(..size.into())?;
        (self.read(address, wanted) == wanted.len()).then(|| u64::from_le_bytes(bytes))
    }

    /// Exactly `length` bytes. A wild length allocates no more than twice what is there.
    fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        const FIRST_STEP: usize = 64 << 10;
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let done = bytes.len();
            let step = (length - done).min(done.max(FIRST_STEP));
            bytes.try_reserve_exact(step).ok()?;
            bytes.resize(done + step, 0);
            if self.read(address.checked_add(done as u64)?, &mut bytes[done..]) != step {
                return None;
            }
        }
        Some(bytes)
    }

    /// The bytes before the next NUL, cut off at `limit`.
    fn c_string(&self, address: u64, limit: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        let mut chunk = [0; 256];
        while text.len() < limit {
            let length = self.read(address.checked_add(text.len() as u64)?, &mut chunk);
            if length == 0 {
                return None;
            }
            let end = chunk[..length].iter().position(|&byte| byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(length)]);
            if end.is_some() {
                break;
            }
        }
        text.truncate(limit);
        Some(text)
    }
}

/// Bytes that lie at an address.
impl Memory for (u64, &[u8]) {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let (start, bytes) = *self;
        let offset = address
            .checked_sub(start)
            .and_then(|offset| usize::try_from(offset).ok());
        let rest = offset
            .and_then(|offset| bytes.get(offset..))
            .unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        length
    }
}

/// The integer in the first 8 bytes, or in as many as there are.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}
