//! The ELF header and program headers, from a file or from a process's memory.

use std::ops::Range;

use cpu::{Cpu, Memory, little_endian};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

/// The smallest page size. Segments are aligned to at least this.
pub(crate) const PAGE: u64 = 4096;

#[derive(Clone, Debug)]
pub(crate) struct Headers {
    pub word: u8,
    machine: elf::Machine,
    pub entry: u64,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    kind: elf::ProgramType,
    pub is_writable: bool,
    pub is_executable: bool,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

impl Segment {
    /// The addresses that come from the file.
    pub fn file_addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.file_size)
    }
}

impl Headers {
    /// Reads the little-endian ELF image that starts at `start`.
    pub fn read(memory: &dyn Memory, start: u64) -> Option<Headers> {
        Headers::read_class::<FileHeader64<LE>>(memory, start)
            .or_else(|| Headers::read_class::<FileHeader32<LE>>(memory, start))
    }

    fn read_class<Elf: FileHeader<Endian = LE>>(memory: &dyn Memory, start: u64) -> Option<Headers> {
        let bytes = memory.bytes(start, size_of::<Elf>())?;
        let header = Elf::parse(&*bytes).ok().filter(|header| header.is_little_endian())?;
        let table_size = usize::from(header.e_phnum(LE)) * size_of::<Elf::ProgramHeader>();
        let table = memory.bytes(start.checked_add(header.e_phoff(LE).into())?, table_size)?;
        let segment = |raw: &Elf::ProgramHeader| Segment {
            kind: raw.p_type(LE),
            is_writable: raw.p_flags(LE).contains(elf::PF_W),
            is_executable: raw.p_flags(LE).contains(elf::PF_X),
            offset: raw.p_offset(LE).into(),
            address: raw.p_vaddr(LE).into(),
            file_size: raw.p_filesz(LE).into(),
            memory_size: raw.p_memsz(LE).into(),
            alignment: raw.p_align(LE).into(),
        };
        Some(Headers {
            word: if header.is_class_64() { 8 } else { 4 },
            machine: header.e_machine(LE),
            entry: header.e_entry(LE).into(),
            segments: object::slice_from_all_bytes(&table).ok()?.iter().map(segment).collect(),
        })
    }

    pub fn cpu(&self) -> Option<&'static Cpu> {
        dump::cpu_of_elf(self.machine, self.word)
    }

    pub fn all(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.all(elf::PT_LOAD)
    }

    /// The file-relative addresses from the ELF header to the end of the last segment.
    pub fn extent(&self) -> Range<u64> {
        let start = self.loads().next().map_or(0, |first| first.address.wrapping_sub(first.offset));
        start..self.loads().map(|segment| segment.address.saturating_add(segment.memory_size)).max().unwrap_or(start)
    }

    /// What to add to file-relative addresses when the ELF header lies at `base`.
    pub fn bias(&self, base: u64) -> u64 {
        base.wrapping_sub(self.extent().start)
    }

    /// `place` says where in `memory` a segment lies.
    pub fn build_id(&self, memory: &dyn Memory, place: impl Fn(&Segment) -> u64) -> Option<Vec<u8>> {
        let notes = |segment: &Segment| memory.bytes(place(segment), segment.file_size.min(PAGE) as usize);
        self.all(elf::PT_NOTE).find_map(|segment| build_id_in(&notes(segment)?))
    }

    /// The build id of the image at `base`. BOLT moves the program headers out of the one page that a core keeps,
    /// but the note stays there.
    pub fn build_id_in_memory(memory: &dyn Memory, base: u64) -> Option<Vec<u8>> {
        match Headers::read(memory, base) {
            Some(headers) => headers.build_id(memory, |note| note.address.wrapping_add(headers.bias(base))),
            None => build_id_in(&memory.bytes(base, PAGE as usize)?),
        }
    }
}

/// Finds `NT_GNU_BUILD_ID` by its header: name size 4, any data size, type 3, "GNU".
pub(super) fn build_id_in(notes: &[u8]) -> Option<Vec<u8>> {
    (0..notes.len()).step_by(4).find_map(|at| {
        let (header, rest) = notes[at..].split_at_checked(16)?;
        let is_build_id = header[..4] == [4, 0, 0, 0] && header[8..] == *b"\x03\0\0\0GNU\0";
        let id = rest.get(..little_endian(&header[4..8]) as usize).filter(|id| is_build_id && !id.is_empty())?;
        Some(id.to_vec())
    })
}
