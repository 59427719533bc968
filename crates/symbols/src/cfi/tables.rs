//! Finding the entry for an address in one file's unwind tables, and running it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cpu::{Cpu, Reg};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, RegisterRule, UnwindContext,
    UnwindSection,
};

use super::compact::{self, CompactEncoding};
use super::landing_pads::LandingPads;
use super::row::{Cfa, Recovery, Row};
use crate::dwarf::Expression;
use crate::file::{ObjectFile, Purpose};
use crate::{ReadError, Reader, reader};

const EH_FRAME: &str = ".eh_frame";
const EH_FRAME_HDR: &str = ".eh_frame_hdr";
const DEBUG_FRAME: &str = ".debug_frame";

type Fde = gimli::FrameDescriptionEntry<Reader>;
/// Each entry's first address and its offset, in order.
type Index = Vec<(u64, usize)>;

/// The unwind tables of one file.
pub(crate) struct Tables {
    file: Arc<ObjectFile>,
    cpu: &'static Cpu,
    search_table: Option<SearchTable>,
    /// Built only if there is no search table.
    eh_frame_index: OnceLock<Index>,
    debug_frame_index: OnceLock<Index>,
}

struct SearchTable {
    header: gimli::ParsedEhFrameHdr<Reader>,
    bases: BaseAddresses,
}

enum Table {
    Eh(EhFrame<Reader>, BaseAddresses),
    Debug(DebugFrame<Reader>, BaseAddresses),
}

/// Why an entry gave no row. Hand-written assembly causes both, so neither is damage.
#[derive(Debug, thiserror::Error)]
enum RowError {
    #[error("its instructions cannot be run: {0}")]
    Instructions(#[from] gimli::Error),
    #[error("it needs the unknown register {0}")]
    UnknownRegister(u16),
}

/// gimli's two sections share a trait that cannot be an object.
macro_rules! either {
    ($table:expr, |$section:ident, $bases:ident| $body:expr) => {
        match $table {
            Table::Eh($section, $bases) => $body,
            Table::Debug($section, $bases) => $body,
        }
    };
}

impl SearchTable {
    fn of(file: &ObjectFile, cpu: &Cpu) -> Option<SearchTable> {
        let segment = file.headers.all(Purpose::UnwindIndex).next()?;
        if !file.has_code() {
            return None;
        }
        let bytes = reader(file.bytes.slice(segment.offset, segment.file_size));
        let bases = BaseAddresses::default().set_eh_frame_hdr(segment.address);
        let header = EhFrameHdr::from(bytes).parse(&bases, cpu.word);
        let header = file.damage.check(EH_FRAME_HDR, header)?;
        header.table()?;
        Some(SearchTable { header, bases })
    }

    /// The address of the only entry that can hold `address`.
    fn entry_for(&self, address: u64) -> Result<u64, ReadError> {
        let table = self.header.table().ok_or(ReadError::Malformed)?;
        Ok(table.lookup(address, &self.bases)?.direct()?)
    }
}

impl Tables {
    pub fn new(file: Arc<ObjectFile>) -> Option<Tables> {
        let cpu = file.headers.cpu?;
        Some(Tables {
            search_table: SearchTable::of(&file, cpu),
            file,
            cpu,
            eh_frame_index: OnceLock::new(),
            debug_frame_index: OnceLock::new(),
        })
    }

    /// The addresses that the entry for `address` covers: a function, or one part of it.
    pub fn extent(&self, address: u64) -> Option<Range<u64>> {
        let (_, entry) = self.entry(address)?;
        Some(entry.initial_address()..entry.end_address())
    }

    /// Those of the function, or the part of one, that has `address`.
    pub fn landing_pads(&self, address: u64) -> Option<LandingPads> {
        let (start, table) = match compact::exception_table(&self.file, address) {
            Some(found) => found,
            None => {
                let (_, entry) = self.entry(address)?;
                let Some(table) = entry.lsda() else {
                    return Some(LandingPads::default());
                };
                (entry.initial_address(), table.direct().ok()?)
            }
        };
        let (segment, bytes) = self.file.segment_at(table)?;
        let table = reader(bytes.slice(table - segment.address, u64::MAX));
        let pads = LandingPads::parse(table, start);
        if let Err(error) = &pads {
            let file = self.file.damage.file();
            log::debug!(target: "value", "{file}+{start:#x}: its exception table failed: {error}");
        }
        pads.ok()
    }

    pub fn row(&self, address: u64) -> Option<Row> {
        let found = match compact::lookup(&self.file, self.cpu, address) {
            Some(CompactEncoding::Row(row)) => return Some(row),
            Some(CompactEncoding::Dwarf(offset)) => {
                self.hinted(offset, address).or_else(|| self.entry(address))
            }
            None => self.entry(address),
        };
        let file = self.file.damage.file();
        let Some((table, entry)) = found else {
            log::debug!(target: "frame", "{file}+{address:#x}: no unwind entry covers it");
            return None;
        };
        let row = either!(&table, |section, bases| {
            self.run(section, bases, &entry, address)
        });
        if let Err(error) = &row {
            log::debug!(target: "frame", "{file}+{address:#x}: its unwind entry failed: {error}");
        }
        row.ok()
    }

    fn entry(&self, address: u64) -> Option<(Table, Fde)> {
        let holding = |candidate: Option<(Table, usize)>| {
            let (table, offset) = candidate?;
            let entry = self.check(&table, table.entry(offset))?;
            entry.contains(address).then_some((table, entry))
        };
        let in_eh_frame = self
            .searched(address)
            .or_else(|| self.indexed(EH_FRAME, &self.eh_frame_index, address));
        holding(in_eh_frame)
            .or_else(|| holding(self.indexed(DEBUG_FRAME, &self.debug_frame_index, address)))
    }

    /// The compact table has only 24 bits for an offset, so it may be wrong in a sound file.
    fn hinted(&self, offset: usize, address: u64) -> Option<(Table, Fde)> {
        let table = self.section(EH_FRAME)?;
        let entry = table.entry(offset).ok()?;
        entry.contains(address).then_some((table, entry))
    }

    /// The whole segment stands in for `.eh_frame`, which may have no header, and which BOLT splits
    /// in two.
    fn searched(&self, address: u64) -> Option<(Table, usize)> {
        let entry = self.search_table.as_ref()?.entry_for(address);
        let entry = self.file.damage.check(EH_FRAME_HDR, entry)?;
        let segment = self.file.segment_at(entry).ok_or(ReadError::Malformed);
        let (segment, bytes) = self.file.damage.check(EH_FRAME_HDR, segment)?;
        let table = self.table(EH_FRAME, segment.address, reader(bytes));
        Some((table, (entry - segment.address) as usize))
    }

    fn indexed(&self, name: &str, index: &OnceLock<Index>, address: u64) -> Option<(Table, usize)> {
        let table = self.section(name)?;
        let index = index
            .get_or_init(|| either!(&table, |section, bases| self.index(&table, section, bases)));
        let &(_, offset) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
        Some((table, offset))
    }

    fn index<Section: UnwindSection<Reader>>(
        &self,
        table: &Table,
        section: &Section,
        bases: &BaseAddresses,
    ) -> Index {
        let mut index = Index::new();
        for entry in section.entries(bases).map_while(|it| self.check(table, it)) {
            if let CieOrFde::Fde(partial) = entry
                && let Some(entry) = self.check(table, partial.parse(Section::cie_from_offset))
                && entry.initial_address() != 0
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        index.sort_unstable();
        index
    }

    fn check<T>(&self, table: &Table, result: gimli::Result<T>) -> Option<T> {
        if let Err(error @ gimli::Error::UnknownAugmentation) = result {
            // An extension, not damage.
            log::debug!(target: "frame", "{}: {}: {error}", self.file.damage.file(), table.name());
            return None;
        }
        self.file.damage.check(table.name(), result)
    }

    fn section(&self, name: &str) -> Option<Table> {
        let section = self.file.section(name)?;
        Some(self.table(name, section.addresses.start, reader(section.all())))
    }

    fn table(&self, name: &str, address: u64, bytes: Reader) -> Table {
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut table = match name {
            EH_FRAME => Table::Eh(bytes.into(), bases),
            _ => Table::Debug(bytes.into(), bases),
        };
        either!(&mut table, |section, _bases| {
            section.set_address_size(self.cpu.word);
            if self.cpu.signs_pointers {
                section.set_vendor(gimli::Vendor::AArch64);
            }
        });
        table
    }

    fn register(&self, gimli::Register(number): gimli::Register) -> Result<Reg, RowError> {
        let register = self.cpu.dwarf_register(number);
        register.ok_or(RowError::UnknownRegister(number))
    }

    fn run(
        &self,
        section: &impl UnwindSection<Reader>,
        bases: &BaseAddresses,
        entry: &Fde,
        address: u64,
    ) -> Result<Row, RowError> {
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address)?;
        let mut registers = Vec::new();
        for (number, rule) in row.registers() {
            if let Ok(own) = self.register(*number) {
                let recovery = self.recovery(own, rule, section, entry);
                registers.push((own, recovery.unwrap_or(Recovery::Lost)));
            }
        }
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Cfa::Offset(self.register(*register)?, *offset)
            }
            CfaRule::Expression(place) => Cfa::Computed(expression(place, section, entry)?),
        };
        Ok(Row {
            cfa,
            registers,
            return_address: self.register(entry.cie().return_address_register())?,
            is_signal_frame: entry.is_signal_trampoline(),
            is_for_calls: false,
        })
    }

    fn recovery(
        &self,
        own: Reg,
        rule: &RegisterRule<usize>,
        section: &impl UnwindSection<Reader>,
        entry: &Fde,
    ) -> Result<Recovery, RowError> {
        Ok(match rule {
            RegisterRule::SameValue => Recovery::In(own),
            RegisterRule::Register(other) => Recovery::In(self.register(*other)?),
            RegisterRule::Offset(offset) => Recovery::Saved(*offset),
            RegisterRule::ValOffset(offset) => Recovery::Offset(*offset),
            RegisterRule::Expression(at) => Recovery::SavedAt(expression(at, section, entry)?),
            RegisterRule::ValExpression(at) => Recovery::Computed(expression(at, section, entry)?),
            _ => Recovery::Lost,
        })
    }
}

impl Table {
    fn name(&self) -> &'static str {
        match self {
            Table::Eh(..) => EH_FRAME,
            Table::Debug(..) => DEBUG_FRAME,
        }
    }

    fn entry(&self, offset: usize) -> gimli::Result<Fde> {
        either!(self, |section, bases| {
            section.fde_from_offset(bases, offset.into(), UnwindSection::cie_from_offset)
        })
    }
}

fn expression(
    place: &gimli::UnwindExpression<usize>,
    section: &impl UnwindSection<Reader>,
    entry: &Fde,
) -> gimli::Result<Expression> {
    Ok(Expression {
        code: place.get(section)?,
        encoding: entry.cie().encoding(),
    })
}
