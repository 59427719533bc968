//! The DWARF sections of one file, and the tables in them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use dump::Bytes;
use gimli::{
    Abbreviations, AttributeValue, DebugAbbrevOffset, DebugTypeSignature, EndianSlice,
    IncompleteLineProgram, LittleEndian, Reader as _, SectionId, UnitHeader, UnitOffset,
};
use rustc_hash::FxHashMap;

use super::declarations::Declarations;
use super::die::Die;
use super::placement::Placement;
use super::root::Root;
use super::split_types::described_by;
use super::unit::{Unit, copy};
use crate::damage::DamageLog;
use crate::file::{ObjectFile, Section};
use crate::{ReadError, Reader, lock, reader};

const ABBREV: &str = ".debug_abbrev";
pub(super) const INFO: &str = ".debug_info";
pub(super) const LINE: &str = ".debug_line";
pub(super) const STRINGS: &str = ".debug_str";
const TYPES: &str = ".debug_types";

type Members = Arc<[super::Member]>;

pub(super) struct DwarfFile {
    pub object: Arc<ObjectFile>,
    /// The file that dwz moved common entries and strings to.
    pub supplement: Option<Arc<DwarfFile>>,
    /// For an object file in a debug map.
    pub placement: Option<Placement>,
    this: Weak<DwarfFile>,
    /// The sections that every unit needs whole.
    shared: OnceLock<Arc<gimli::Dwarf<Reader>>>,
    /// Where units are known to start.
    unit_starts: Mutex<BTreeSet<usize>>,
    /// With the offset of the type that each describes.
    type_units: OnceLock<FxHashMap<DebugTypeSignature, (UnitHeader<Reader>, UnitOffset)>>,
    /// Julia's thousands of units share one table.
    abbreviations: Mutex<FxHashMap<usize, Option<Arc<Abbreviations>>>>,
    units: Mutex<FxHashMap<usize, Option<Arc<Unit>>>>,
    /// Where the first line tables start.
    line_tables: Mutex<Vec<usize>>,
    /// Of the records that were read lately, by their place. A unit cannot keep them: they refer to it.
    pub members: Mutex<FxHashMap<(SectionId, usize), Members>>,
}

impl DwarfFile {
    pub fn new(
        object: Arc<ObjectFile>,
        supplement: Option<Arc<DwarfFile>>,
        placement: Option<Placement>,
    ) -> Arc<DwarfFile> {
        Arc::new_cyclic(|this| DwarfFile {
            object,
            supplement,
            placement,
            this: this.clone(),
            shared: OnceLock::new(),
            unit_starts: Mutex::new(BTreeSet::from([0])),
            type_units: OnceLock::new(),
            abbreviations: Mutex::default(),
            units: Mutex::default(),
            line_tables: Mutex::new(vec![0]),
            members: Mutex::default(),
        })
    }

    pub fn damage(&self) -> &DamageLog {
        &self.object.damage
    }

    /// Empty if the file has no such section.
    pub fn section(&self, name: &str) -> Reader {
        let section = self.object.section(name);
        reader(section.map(Section::all).unwrap_or_default())
    }

    fn required(&self, name: &str) -> Result<&Section, ReadError> {
        self.object.section(name).ok_or(ReadError::MissingSection)
    }

    /// In a section of length-prefixed tables, where the one at `offset` ends.
    fn table_end(&self, name: &str, offset: usize) -> Result<usize, ReadError> {
        const LONGEST_PREFIX: u64 = 12;
        let table = self.required(name)?.part(offset as u64, LONGEST_PREFIX);
        let (length, format) = EndianSlice::new(&table, LittleEndian).read_initial_length()?;
        let body = offset + usize::from(format.initial_length_size());
        body.checked_add(length).ok_or(ReadError::EndsEarly)
    }

    pub fn table(&self, name: &str, offset: usize) -> Result<Reader, ReadError> {
        let length = self.table_end(name, offset)? - offset;
        Ok(reader(
            self.required(name)?.part(offset as u64, length as u64),
        ))
    }

    pub fn string(&self, offset: gimli::DebugStrOffset) -> Result<Reader, ReadError> {
        let up_to_nul = |bytes: Bytes, _| Some(bytes.slice(0, memchr::memchr(0, &bytes)? as u64));
        let string = self.required(STRINGS)?.parse_at(offset.0 as u64, up_to_nul);
        string.map(reader).ok_or(ReadError::EndsEarly)
    }

    pub fn shared(&self) -> &Arc<gimli::Dwarf<Reader>> {
        self.shared.get_or_init(|| {
            let Ok(mut dwarf) = gimli::Dwarf::load(|id| {
                Ok::<_, std::convert::Infallible>(if is_shared(id) {
                    self.section(id.name())
                } else {
                    reader(Default::default())
                })
            });
            dwarf.sup = self.supplement.as_ref().map(|it| it.shared().clone());
            Arc::new(dwarf)
        })
    }

    /// Where `index` leads in a unit's table of location lists.
    pub fn location_list(
        &self,
        unit: &gimli::Unit<Reader>,
        index: usize,
    ) -> Result<usize, ReadError> {
        let (base, format) = (unit.loclists_base.0, unit.encoding().format);
        let size = u64::from(format.word_size());
        let entry = (index as u64)
            .saturating_mul(size)
            .saturating_add(base as u64);
        let offset =
            reader(self.required(".debug_loclists")?.part(entry, size)).read_offset(format)?;
        base.checked_add(offset).ok_or(ReadError::EndsEarly)
    }

    /// Has `find` look through the location list at `offset`, as the start of a section.
    pub fn in_location_list<T>(
        &self,
        section: &str,
        offset: usize,
        find: impl Fn(gimli::LocationLists<Reader>) -> gimli::Result<Option<T>>,
    ) -> Result<Option<T>, ReadError> {
        let find = |bytes: Bytes| {
            find(gimli::LocationLists::new(
                reader(bytes.clone()).into(),
                reader(bytes).into(),
            ))
        };
        let found = self
            .required(section)?
            .parse_at(offset as u64, |bytes, is_all| match find(bytes.clone()) {
                found @ Ok(Some(_)) => Some(found),
                _ if bytes.is_empty() => None,
                found if is_all => Some(found),
                // One that is cut between two entries passes for whole, but not a byte shorter.
                Ok(None) => find(bytes.slice(0, bytes.len() as u64 - 1)).ok().map(Ok),
                Err(gimli::Error::UnexpectedEof(_)) => None,
                damage => Some(damage),
            });
        Ok(found.ok_or(ReadError::EndsEarly)??)
    }

    fn headers(&self) -> impl Iterator<Item = UnitHeader<Reader>> {
        let headers = gimli::DebugInfo::from(self.section(INFO)).units();
        headers.map_while(|header| self.damage().check(INFO, header))
    }

    /// Spares a walk from the first unit to an entry in one of these.
    pub fn note_units(&self, starts: impl Iterator<Item = usize>) {
        lock(&self.unit_starts).extend(starts);
    }

    /// Where the unit after the one at `offset` starts.
    pub fn next_unit(&self, offset: usize) -> Option<usize> {
        let end = self.damage().check(INFO, self.table_end(INFO, offset))?;
        let size = self.object.section(INFO)?.size;
        ((end as u64) < size).then_some(end)
    }

    pub fn unit(&self, offset: usize) -> Option<Arc<Unit>> {
        let load = || self.unit_from(self.damage().check(INFO, self.header_at(offset))?, INFO);
        lock(&self.units).entry(offset).or_insert_with(load).clone()
    }

    fn header_at(&self, offset: usize) -> Result<UnitHeader<Reader>, ReadError> {
        let table = gimli::DebugInfo::from(self.table(INFO, offset)?);
        placed(table.header_from_offset(gimli::DebugInfoOffset(0))?, offset)
    }

    fn unit_from(&self, header: UnitHeader<Reader>, section: &str) -> Option<Arc<Unit>> {
        let dwarf = copy(self.shared());
        let abbreviations = self.abbreviations(header.debug_abbrev_offset())?;
        let root = Root::parse(&dwarf, header, abbreviations);
        let Root {
            unit: raw, folder, ..
        } = self.damage().check(section, root).flatten()?;
        let mut unit = Unit {
            raw,
            dwarf,
            file: self.this.clone(),
            split_types: Weak::new(),
            damage: self.damage().clone(),
            declarations: Declarations::default(),
        };
        unit.raw.comp_dir = folder.and_then(|it| unit.string(it));
        Some(Arc::new(unit))
    }

    pub fn abbreviations(&self, offset: DebugAbbrevOffset) -> Option<Arc<Abbreviations>> {
        let load = || {
            let table = self.parse_abbreviations(offset);
            self.damage().check(ABBREV, table).map(Arc::new)
        };
        let mut known = lock(&self.abbreviations);
        known.entry(offset.0).or_insert_with(load).clone()
    }

    fn parse_abbreviations(&self, offset: DebugAbbrevOffset) -> Result<Abbreviations, ReadError> {
        let parse =
            |bytes| gimli::DebugAbbrev::from(reader(bytes)).abbreviations(DebugAbbrevOffset(0));
        let table = self
            .required(ABBREV)?
            .parse_at(offset.0 as u64, |bytes, is_all| {
                if is_all {
                    return Some(parse(bytes));
                }
                // Each abbreviation ends in zeros. Without the last of those, a table that is cut short
                // cannot pass for whole.
                let last = bytes.iter().rposition(|&byte| byte != 0)?;
                parse(bytes.slice(0, last as u64 + 1)).ok().map(Ok)
            });
        Ok(table.ok_or(ReadError::EndsEarly)??)
    }

    /// Linkers move code that they discard to address 0. In an object file, that is where code
    /// starts.
    pub fn lowest_address(&self) -> u64 {
        u64::from(self.placement.is_none() && !self.object.is_unlinked)
    }

    /// The program starts in libc's start-up code, which has no unit. It is on every main thread's
    /// stack, and not worth inflating a large section to its end.
    pub fn is_costly_start(&self, address: u64) -> bool {
        const START_UP_CODE: u64 = 64;
        address.wrapping_sub(self.object.headers.entry) < START_UP_CODE
            && self.object.section(INFO).is_some_and(Section::is_slow)
    }

    pub fn is_compressed(&self) -> bool {
        self.object
            .section(INFO)
            .is_some_and(Section::is_compressed)
    }

    /// There need not be that many, so a failure is no sign of damage.
    pub fn nth_line_program(
        &self,
        rank: usize,
        address_size: u8,
    ) -> Result<IncompleteLineProgram<Reader>, ReadError> {
        let mut starts = lock(&self.line_tables);
        while starts.len() <= rank {
            let next = self.table_end(LINE, starts[starts.len() - 1])?;
            starts.push(next);
        }
        let offset = starts[rank];
        drop(starts);
        self.line_program_at(offset, address_size)
    }

    fn line_program_at(
        &self,
        offset: usize,
        address_size: u8,
    ) -> Result<IncompleteLineProgram<Reader>, ReadError> {
        let section = gimli::DebugLine::from(self.table(LINE, offset)?);
        Ok(section.program(gimli::DebugLineOffset(0), address_size, None, None)?)
    }

    /// The line table of one of this file's units.
    pub fn line_program(&self, unit: &Arc<Unit>) -> Option<IncompleteLineProgram<Reader>> {
        let table = unit.root()?.raw.attr_value(gimli::DW_AT_stmt_list)?;
        let AttributeValue::DebugLineRef(offset) = table else {
            return None;
        };
        let program = self.line_program_at(offset.0, unit.raw.header.address_size());
        self.damage().check(LINE, program)
    }

    /// The entry at an offset in `.debug_info`.
    pub fn entry(&self, offset: usize) -> Option<Die> {
        let mut starts = lock(&self.unit_starts);
        let mut start = *starts.range(..=offset).next_back()?;
        while let Some(next) = self.next_unit(start).filter(|&next| next <= offset) {
            start = next;
            starts.insert(start);
        }
        drop(starts);
        self.unit(start)?.entry(UnitOffset(offset - start))
    }

    /// The type that `-fdebug-types-section` moved to a unit of its own.
    pub fn type_with_signature(&self, signature: DebugTypeSignature) -> Option<Die> {
        let type_units = self.type_units.get_or_init(|| {
            let version_4 = gimli::DebugTypes::from(self.section(TYPES)).units();
            let version_4 = version_4.map_while(|header| self.damage().check(TYPES, header));
            let mut type_units = FxHashMap::default();
            for header in self.headers().chain(version_4) {
                if let Some((signature, offset)) = described_by(&header) {
                    type_units.insert(signature, (header, offset));
                }
            }
            type_units
        });
        let (header, offset) = type_units.get(&signature)?;
        self.unit_from(header.clone(), header.section().name())?
            .entry(*offset)
    }
}

/// A header that was read from the start of a slice, which is at `offset` in its section.
fn placed(header: UnitHeader<Reader>, offset: usize) -> Result<UnitHeader<Reader>, ReadError> {
    let entries = match header.length_including_self() == header.header_size() {
        true => reader(Bytes::default()),
        false => header.range_from(header.root_offset()..)?,
    };
    Ok(UnitHeader::new(
        header.encoding(),
        header.unit_length(),
        header.type_(),
        header.debug_abbrev_offset(),
        header.section(),
        gimli::UnitSectionOffset(offset),
        entries,
    ))
}

fn is_shared(section: SectionId) -> bool {
    use SectionId::*;
    matches!(
        section,
        DebugAddr | DebugLineStr | DebugRanges | DebugRngLists | DebugStrOffsets
    )
}
