//! ELF files, read once into owned tables so that they can be kept and shared.

mod dynamic;
mod headers;
mod in_memory;
mod section;

use std::ops::Range;
use std::path::{Path, PathBuf};

use dump::Bytes;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection};

pub use dynamic::Import;
pub(crate) use headers::{Headers, PAGE, Segment};
pub(crate) use section::Section;

/// An executable, a library or a debug file.
pub(crate) struct Elf {
    /// `None` for an image that came out of another file or out of the dump.
    pub path: Option<PathBuf>,
    pub bytes: Bytes,
    pub headers: Headers,
    pub build_id: Option<Vec<u8>>,
    pub sections: Vec<Section>,
}

impl Elf {
    pub fn open(path: &Path) -> Option<Elf> {
        Elf::parse(Bytes::map_regular_file(path).ok()?, Some(path.into()))
    }

    pub fn parse(bytes: Bytes, path: Option<PathBuf>) -> Option<Elf> {
        let contents = (0, &*bytes);
        let headers = Headers::read(&contents, 0)?;
        let sections = match headers.word {
            8 => sections::<FileHeader64<LittleEndian>>(&bytes),
            _ => sections::<FileHeader32<LittleEndian>>(&bytes),
        };
        let sections = sections.unwrap_or_default();
        // The program headers of a debug file may point at bytes that it no longer has.
        let note = sections.iter().find(|section| section.name == ".note.gnu.build-id");
        let build_id = match note {
            Some(note) => headers::build_id_in(&note.all()),
            None => headers.build_id(&contents, |segment| segment.offset),
        };
        Some(Elf { path, bytes, headers, build_id, sections })
    }

    /// The section with this name, if the file holds its contents.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name && section.size > 0)
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    /// A debug file keeps the headers of its code sections, but not their contents.
    pub fn has_code(&self) -> bool {
        let mut code = self.sections.iter().filter(|section| section.is_code).peekable();
        code.peek().is_none() || code.any(|section| section.size > 0)
    }

    /// The loaded segment that holds `address`, and its bytes.
    pub fn segment_at(&self, address: u64) -> Option<(&Segment, Bytes)> {
        let segment = self.headers.loads().find(|segment| segment.file_addresses().contains(&address))?;
        Some((segment, self.bytes.slice(segment.offset, segment.file_size)))
    }

    /// The addresses of the section that holds `address`.
    pub fn section_range(&self, address: u64) -> Option<Range<u64>> {
        self.sections.iter().map(|section| section.addresses.clone()).find(|range| range.contains(&address))
    }
}

fn sections<Header: FileHeader<Endian = LittleEndian>>(bytes: &Bytes) -> Option<Vec<Section>> {
    let file = ElfFile::<Header>::parse(&**bytes).ok()?;
    let read = |section: object::read::elf::ElfSection<Header>| {
        let flags = section.elf_section_header().sh_flags(LittleEndian);
        let stored = section.compressed_file_range().ok()?;
        let is_loaded = flags.contains(elf::SHF_ALLOC) && !flags.contains(elf::SHF_TLS);
        let end = section.address().saturating_add(if is_loaded { section.size() } else { 0 });
        Some(Section::new(
            section.name().ok()?.replace(".zdebug_", ".debug_"),
            section.address()..end,
            flags.contains(elf::SHF_EXECINSTR),
            bytes.slice(stored.offset, stored.compressed_size),
            (stored.format != object::CompressionFormat::None).then_some(stored.uncompressed_size),
        ))
    };
    Some(file.sections().filter_map(read).collect())
}
