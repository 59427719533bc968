//! Text files as editors and shells save them.

use std::borrow::Cow;

/// Enough of the start to tell text from data.
const SAMPLE: usize = 4096;

/// UTF-8, or what a byte-order mark says. `None` if the bytes are not text.
pub fn text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let decode = |bytes| encoding_rs::UTF_8.decode(bytes).0;
    (!decode(&bytes[..bytes.len().min(SAMPLE)]).contains('\0')).then(|| decode(bytes))
}
