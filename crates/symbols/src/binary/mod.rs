//! One build of an executable or a library, with its debug files.

mod folded;
mod naming;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cpu::Memory;

use crate::Import;
use crate::breakpad::SymbolFile;
use crate::cfi::{LandingPads, Row, Tables};
use crate::dwarf::{DebugInfo, DebugMap, FoundTypes};
use crate::file::{ObjectFile, Purpose};
use crate::search::Finder;
use crate::symbol_table::SymbolTable;
pub use folded::{Folded, Twin};

/// All that is known of one build, by the file's own addresses. Each part is read on first use.
pub struct Binary {
    /// The binary itself, or its debug file where only that was found.
    pub(crate) file: Arc<ObjectFile>,
    has_code: bool,
    finder: Finder,
    debug_file: OnceLock<Option<Arc<ObjectFile>>>,
    symbol_tables: OnceLock<Vec<(SymbolTable, Detail)>>,
    own_tables: Option<Tables>,
    debug_tables: OnceLock<Option<Tables>>,
    debug_info: OnceLock<Option<DebugInfo>>,
    debug_map: OnceLock<Option<DebugMap>>,
    /// Its name and id in a Breakpad store.
    breakpad_key: Option<(String, String)>,
    breakpad: OnceLock<Option<SymbolFile>>,
    pub(crate) found_types: FoundTypes,
}

/// How much a binary's files say about its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// No names.
    Nothing,
    /// The names of exported functions.
    Exports,
    /// The names of all functions.
    SymbolTable,
    /// Lines and inlined calls, from a Breakpad symbol file.
    Breakpad,
    /// Lines, inlined calls and variables.
    Dwarf,
}

impl Binary {
    pub(crate) fn new(
        file: ObjectFile,
        finder: Finder,
        breakpad_key: Option<(String, String)>,
    ) -> Binary {
        let file = Arc::new(file);
        Binary {
            has_code: file.has_code(),
            own_tables: Tables::new(file.clone()),
            file,
            finder,
            breakpad_key,
            debug_file: OnceLock::new(),
            symbol_tables: OnceLock::new(),
            debug_tables: OnceLock::new(),
            debug_info: OnceLock::new(),
            debug_map: OnceLock::new(),
            breakpad: OnceLock::new(),
            found_types: FoundTypes::default(),
        }
    }

    /// Where the code was found. `None` if it came from the dump, or if there is only a debug file.
    pub fn path(&self) -> Option<&Path> {
        if self.has_code {
            self.file.path.as_deref()
        } else {
            None
        }
    }

    /// Where the debug information was found.
    pub fn debug_path(&self) -> Option<&Path> {
        match self.breakpad() {
            Some(file) => Some(&file.path),
            None => self.debug_file()?.path.as_deref(),
        }
    }

    /// Where one of its source files is. A relative path is taken from the binary's folder.
    pub fn source_file(&self, recorded: &Path) -> Option<PathBuf> {
        self.finder
            .source_file(recorded, &self.file, self.debug_path())
    }

    /// Whether we have its code and constants.
    pub fn has_code(&self) -> bool {
        self.has_code
    }

    /// How much its files say.
    pub fn detail(&self) -> Detail {
        if self.has_dwarf() || self.debug_map().is_some_and(DebugMap::has_found_any) {
            return Detail::Dwarf;
        }
        if self.breakpad().is_some() {
            return Detail::Breakpad;
        }
        let details = self.symbol_tables().iter().map(|(_, detail)| *detail);
        details.max().unwrap_or(Detail::Nothing)
    }

    /// Whether its DWARF is large and compressed.
    pub fn is_slow_to_read(&self) -> bool {
        let entries = self.debug_file().and_then(|it| it.section(".debug_info"));
        entries.is_some_and(|it| it.is_slow())
    }

    fn has_dwarf(&self) -> bool {
        self.debug_file().is_some_and(|file| file.has_dwarf())
    }

    /// The files that its debug information refers to and that were not found, as far as they have
    /// been needed.
    pub(crate) fn missing_files(&self) -> Vec<String> {
        self.debug_info()
            .map(DebugInfo::missing_files)
            .or_else(|| self.debug_map().map(DebugMap::missing_files))
            .unwrap_or_default()
    }

    pub(crate) fn debug_map(&self) -> Option<&DebugMap> {
        let read = || {
            if self.has_dwarf() {
                return None;
            }
            DebugMap::of(&self.file, &self.finder)
        };
        self.debug_map.get_or_init(read).as_ref()
    }

    /// Used only where there is no DWARF.
    pub(crate) fn breakpad(&self) -> Option<&SymbolFile> {
        let find = || {
            let (name, id) = self.breakpad_key.as_ref()?;
            if self.has_dwarf() {
                return None;
            }
            self.finder.breakpad_file(name, id, &self.file.damage)
        };
        self.breakpad.get_or_init(find).as_ref()
    }

    /// A Breakpad file counts from the start of the image, which is not 0 in a Mach-O or a fixed
    /// ELF executable.
    fn breakpad_at(&self, address: u64) -> Option<(&SymbolFile, u64)> {
        Some((
            self.breakpad()?,
            address.wrapping_sub(self.file.headers.extent.start),
        ))
    }

    /// A Breakpad symbol file with just the function and the unwind records at `address`.
    pub fn breakpad_excerpt(&self, address: u64) -> Option<String> {
        self.breakpad_at(address)
            .map(|(file, offset)| file.excerpt(offset))
    }

    /// The DWARF for `address`, and that address in its terms.
    fn dwarf_at(&self, address: u64) -> Option<(&DebugInfo, u64)> {
        self.debug_info()
            .map(|debug_info| (debug_info, address))
            .or_else(|| self.debug_map()?.at(address))
    }

    /// Whether a dump with this finder would find no more. Debug files may lie beside a dump.
    pub(crate) fn serves(&self, finder: &Finder) -> bool {
        self.finder.dump_folder == finder.dump_folder || self.debug_info().is_some()
    }

    fn debug_file(&self) -> Option<&Arc<ObjectFile>> {
        let find = || {
            if self.file.has_dwarf() {
                return Some(self.file.clone());
            }
            self.finder.debug_file(&self.file).map(Arc::new)
        };
        self.debug_file.get_or_init(find).as_ref()
    }

    /// Its DWARF.
    pub fn debug_info(&self) -> Option<&DebugInfo> {
        let load = || {
            let file = self.debug_file().filter(|file| file.has_dwarf())?;
            let path = self.file.path.clone();
            Some(DebugInfo::new(file.clone(), path, self.finder.clone()))
        };
        self.debug_info.get_or_init(load).as_ref()
    }

    /// The size of its thread-locals.
    pub fn thread_block_size(&self) -> Option<u64> {
        let block = self.file.headers.all(Purpose::ThreadLocals).next()?;
        Some(block.memory_size)
    }

    /// The contents of `__const`, or of `.rodata` and the sections that BOLT splits it into.
    pub fn constants(&self) -> impl Iterator<Item = dump::Bytes> {
        let is_constant =
            |name: &str| name == "__const" || name.split('.').any(|it| it == "rodata");
        let sections = self.file.sections.iter();
        sections
            .filter(move |section| is_constant(&section.name))
            .map(|section| section.all())
    }

    /// For an executable, where its thread-locals start relative to the thread pointer.
    pub fn thread_block_offset(&self) -> Option<u64> {
        let block = self.file.headers.all(Purpose::ThreadLocals).next()?;
        let aligned = |size: u64| size.checked_next_multiple_of(block.alignment.max(1));
        match self.file.headers.cpu?.thread_control_block {
            Some(size) => aligned(size),
            None => aligned(block.memory_size).map(u64::wrapping_neg),
        }
    }

    /// What the dynamic linker puts in the slot at `address`.
    pub fn import(&self, address: u64) -> Option<Import> {
        self.file.import(address)
    }

    pub(crate) fn landing_pads(&self, address: u64) -> Option<LandingPads> {
        self.in_unwind_tables(|tables| tables.landing_pads(address))
    }

    fn in_unwind_tables<T>(&self, find: impl Fn(&Tables) -> Option<T>) -> Option<T> {
        if let Some(found) = self.own_tables.as_ref().and_then(&find) {
            return Some(found);
        }
        let separate = self.debug_tables.get_or_init(|| {
            let file = self
                .debug_file()
                .filter(|it| !Arc::ptr_eq(it, &self.file))?;
            Tables::new(file.clone())
        });
        find(separate.as_ref()?)
    }

    /// The unwind rules at `address`.
    pub fn unwind_row(&self, address: u64) -> Option<Row> {
        if let Some(row) = self.in_unwind_tables(|tables| tables.row(address)) {
            return Some(row);
        }
        let (file, offset) = self.breakpad_at(address)?;
        let row = file.row(self.file.headers.cpu?, offset);
        if row.is_none() {
            let file = file.path.display();
            log::debug!(target: "frame", "{file}+{offset:#x}: no usable STACK CFI record has it");
        }
        row
    }

    fn unwind_extent(&self, address: u64) -> Option<Range<u64>> {
        let listed = self
            .file
            .link_edit()
            .and_then(|link_edit| link_edit.function_extent(&self.file, address));
        listed.or_else(|| self.in_unwind_tables(|tables| tables.extent(address)))
    }

    /// The contiguous part of a function that holds `address`. Empty where only its start is known.
    pub fn function_extent(&self, address: u64) -> Option<Range<u64>> {
        self.unwind_extent(address)
            .or_else(|| Some(self.symbol_at(address)?.range))
    }

    /// Whether `address` is in an executable segment, if the segments are known.
    pub fn is_code(&self, address: u64) -> Option<bool> {
        let mut segments = self.file.headers.loads().peekable();
        segments.peek()?;
        Some(segments.any(|segment| {
            segment.is_executable && (segment.address..segment.end()).contains(&address)
        }))
    }

    /// Where the section with this name starts.
    pub fn section_start(&self, name: &str) -> Option<u64> {
        self.file
            .sections
            .iter()
            .find(|section| section.name == name)
            .map(|section| section.addresses.start)
    }

    /// The name of the section that holds `address`.
    pub fn section_name(&self, address: u64) -> Option<&str> {
        self.file.section_at(address).map(|section| &*section.name)
    }
}

/// The code and constants. Writable segments are left out: the process may have changed them.
impl Memory for Binary {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        if !self.has_code {
            return 0;
        }
        let mut constant = self.file.headers.loads().filter(|it| !it.is_writable);
        let Some(segment) = constant.find(|it| it.file_addresses().contains(&address)) else {
            return 0;
        };
        let rest = self
            .file
            .bytes
            .get(segment.offset as usize..)
            .unwrap_or_default();
        let contents = &rest[..rest.len().min(segment.file_size as usize)];
        (segment.address, contents).read(address, buffer)
    }
}
