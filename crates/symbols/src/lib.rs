//! The module list, and what each module's files know about an address.
//!
//! A [`Binary`] knows nothing of any dump and takes file-relative addresses, so a [`Store`] can
//! share it between dumps. A [`Module`] is a binary at an address, and an [`AddressSpace`] is a
//! dump with its modules.

mod address_space;
mod binary;
mod breakpad;
pub mod cfi;
mod damage;
pub mod dwarf;
mod error;
mod exceptions;
mod file;
mod generated;
mod limits;
mod modules;
mod parallel;
mod place;
mod search;
mod shortfall;
mod store;
mod stubs;
mod symbol_table;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use address_space::AddressSpace;
pub use binary::{Binary, Detail, Folded, Twin};
pub use damage::FileDamage;
pub use error::ReadError;
pub use exceptions::Exceptions;
pub use file::code_ranges;
pub use file::macho::{UnplacedCode, macho_object_size};
pub use generated::{CodeObject, CodeSource, Placed};
pub use modules::{Difference, Module, shortfalls};
pub use place::{Import, Location, Symbol};
pub use search::{DownloadError, Downloads, FailedRequest, KEPT_FILES, Search, WatchDownload};
pub use shortfall::{Loss, Servers, Shortfall, Unused, Wanted};
pub use store::Store;

type Reader = gimli::EndianReader<gimli::LittleEndian, dump::Bytes>;

fn reader(bytes: dump::Bytes) -> Reader {
    Reader::new(bytes, gimli::LittleEndian)
}

/// Every lock here guards a cache or a log, which a panic elsewhere leaves usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A build id as tools print it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
