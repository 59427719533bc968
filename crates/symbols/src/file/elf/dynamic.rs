//! What the dynamic section leads to. It needs no section headers, which `sstrip` removes and
//! memory never has.

use cpu::Memory;
use dump::Bytes;
use goblin::container::Ctx;
use goblin::elf::dynamic::DT_RELA;
use goblin::elf::reloc::{
    R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT, R_AARCH64_TLS_DTPMOD, R_AARCH64_TLS_TPREL,
    R_AARCH64_TLSDESC, R_X86_64_DTPMOD64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_TLSDESC,
    R_X86_64_TPOFF64,
};
use goblin::elf::{Dynamic, Elf, ProgramHeader, Reloc, RelocSection, Symtab};

use crate::Import;
use crate::file::ObjectFile;

/// goblin refuses some sound files, such as debug files, so this is not counted as damage.
fn unless_refused<T>(file: &ObjectFile, read: goblin::error::Result<T>) -> Option<T> {
    let refused = |error: &goblin::error::Error| {
        let file = file.damage.file();
        log::debug!(target: "name", "{file}: its dynamic section cannot be read: {error}");
    };
    read.inspect_err(refused).ok()
}

/// The dynamic symbols and their names.
pub(crate) fn dynamic_symbols(file: &ObjectFile) -> Option<(Bytes, Bytes)> {
    if let Some((symbols, names)) = file.section(".dynsym").zip(file.section(".dynstr")) {
        return Some((symbols.all(), names.all()));
    }
    let image = unless_refused(file, Elf::parse(&file.bytes))?;
    let info = &image.dynamic.as_ref()?.info;
    let size = image.dynsyms.len().checked_mul(info.syment)?;
    let symbols = file.bytes.slice(info.symtab as u64, size as u64);
    let names = file.bytes.slice(info.strtab as u64, info.strsz as u64);
    Some((symbols, names))
}

/// The relocations of the GOT that name a symbol or a thread-local.
#[derive(Default)]
pub(crate) struct Relocations {
    /// In order of address.
    slots: Vec<Slot>,
    names: Bytes,
}

struct Slot {
    address: u64,
    kind: SlotKind,
    /// An offset in the table of names.
    name: usize,
}

enum SlotKind {
    Address,
    /// With its offset in the module's block.
    ThreadLocal(Option<i64>),
    /// A `tls_index`, whose second word is that offset.
    ThreadLocalIndex,
}

impl Slot {
    fn of(relocation: Reloc, symbols: &Symtab) -> Option<Slot> {
        let kind = match relocation.r_type {
            R_X86_64_TPOFF64 | R_X86_64_TLSDESC | R_AARCH64_TLS_TPREL | R_AARCH64_TLSDESC => {
                SlotKind::ThreadLocal(relocation.r_addend)
            }
            R_X86_64_DTPMOD64 | R_AARCH64_TLS_DTPMOD => SlotKind::ThreadLocalIndex,
            R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT | R_AARCH64_GLOB_DAT | R_AARCH64_JUMP_SLOT => {
                SlotKind::Address
            }
            // Any other only gives a variable its first value.
            _ => return None,
        };
        let symbol = symbols.get(relocation.r_sym);
        Some(Slot {
            address: relocation.r_offset,
            kind,
            name: symbol.map_or(0, |symbol| symbol.st_name),
        })
    }
}

impl Relocations {
    pub fn of(file: &ObjectFile) -> Option<Relocations> {
        unless_refused(file, Relocations::parse(&file.bytes))
    }

    /// `Elf::parse` would first check the name of every symbol in the file.
    fn parse(bytes: &Bytes) -> goblin::error::Result<Relocations> {
        let header = Elf::parse_header(bytes)?;
        let context = Ctx::new(header.container()?, header.endianness()?);
        let segments = ProgramHeader::parse(
            bytes,
            header.e_phoff as usize,
            header.e_phnum.into(),
            context,
        )?;
        let Some(Dynamic { info, .. }) = Dynamic::parse(bytes, &segments, context)? else {
            return Ok(Relocations::default());
        };
        let of_calls = RelocSection::parse(
            bytes,
            info.jmprel,
            info.pltrelsz,
            info.pltrel == DT_RELA,
            context,
        )?;
        let others = RelocSection::parse(bytes, info.rela, info.relasz, true, context)?;
        let all = || of_calls.iter().chain(&others);
        let count = all().map(|it| it.r_sym + 1).max().unwrap_or(0);
        let symbols = Symtab::parse(bytes, info.symtab, count, context)?;
        let mut slots: Vec<_> = all().filter_map(|it| Slot::of(it, &symbols)).collect();
        slots.sort_by_key(|slot| slot.address);
        let names = bytes.slice(info.strtab as u64, info.strsz as u64);
        Ok(Relocations { slots, names })
    }

    /// What the slot at `address` is relocated to.
    pub fn import(&self, file: &ObjectFile, address: u64) -> Option<Import> {
        let first = self.slots.partition_point(|slot| slot.address < address);
        let slot = self.slots.get(first).filter(|it| it.address == address)?;
        let name = self.name(slot);
        let own_offset = match slot.kind {
            SlotKind::Address => return name.map(Import::Address),
            SlotKind::ThreadLocal(offset) => offset? as u64,
            SlotKind::ThreadLocalIndex => {
                let (segment, bytes) = file.segment_at(address)?;
                (segment.address, &*bytes).integer(address.checked_add(8)?, 8)?
            }
        };
        Some(name.map_or(Import::OwnThreadLocal(own_offset), Import::ThreadLocal))
    }

    fn name(&self, slot: &Slot) -> Option<String> {
        let rest = self.names.get(slot.name..)?;
        match memchr::memchr(0, rest)? {
            0 => None,
            end => Some(String::from_utf8_lossy(&rest[..end]).into_owned()),
        }
    }
}
