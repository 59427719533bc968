//! The DWARF sections of one file, and its units.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use gimli::{AttributeValue, Reader as _, SectionId, UnitType};
use rustc_hash::FxHashMap;

use super::Placement;
use super::declarations::Declarations;
use super::die::Die;
use crate::file::ObjectFile;
use crate::{Reader, reader};

pub(super) struct DwarfFile {
    elf: Arc<ObjectFile>,
    /// The file that dwz moved common entries and strings to.
    pub supplement: Option<Arc<DwarfFile>>,
    /// For an object file in a debug map.
    pub placement: Option<Placement>,
    this: Weak<DwarfFile>,
    /// The sections that every unit needs whole.
    shared: OnceLock<Arc<gimli::Dwarf<Reader>>>,
    unit_offsets: OnceLock<Vec<usize>>,
    type_units: OnceLock<FxHashMap<gimli::DebugTypeSignature, gimli::UnitHeader<Reader>>>,
    /// Julia's thousands of units share one table.
    abbreviations: Mutex<FxHashMap<usize, Option<Arc<gimli::Abbreviations>>>>,
    units: Mutex<FxHashMap<usize, Option<Arc<Unit>>>>,
}

/// A unit, with as much of each section as it needs.
pub(super) struct Unit {
    pub dwarf: gimli::Dwarf<Reader>,
    pub raw: gimli::Unit<Reader>,
    /// Dangling for a split unit, which refers to nothing outside itself.
    pub file: Weak<DwarfFile>,
    pub declarations: Declarations,
}

impl DwarfFile {
    pub fn new(
        elf: Arc<ObjectFile>,
        supplement: Option<Arc<DwarfFile>>,
        placement: Option<Placement>,
    ) -> Arc<DwarfFile> {
        let (shared, unit_offsets, type_units, abbreviations, units) = Default::default();
        Arc::new_cyclic(|this| DwarfFile {
            elf,
            supplement,
            placement,
            this: this.clone(),
            shared,
            unit_offsets,
            type_units,
            abbreviations,
            units,
        })
    }

    pub fn section(&self, name: &str) -> Reader {
        reader(self.elf.section(name).map(|section| section.all()).unwrap_or_default())
    }

    /// A section of length-prefixed tables, through the end of the one at `offset`.
    fn through_table(&self, name: &str, offset: usize) -> Option<Reader> {
        const LONGEST_PREFIX: u64 = 12;
        let section = self.elf.section(name)?;
        let start = offset as u64;
        let (length, _) = reader(section.through(start.checked_add(LONGEST_PREFIX)?).slice(start, LONGEST_PREFIX))
            .read_initial_length()
            .ok()?;
        Some(reader(section.through((start + LONGEST_PREFIX).checked_add(length as u64)?)))
    }

    fn shared(&self) -> &Arc<gimli::Dwarf<Reader>> {
        self.shared.get_or_init(|| {
            use SectionId::*;
            let load = |id: SectionId| {
                let is_shared = matches!(
                    id,
                    DebugAbbrev | DebugAddr | DebugLineStr | DebugRanges | DebugRngLists | DebugStr | DebugStrOffsets
                );
                Ok::<_, std::convert::Infallible>(self.section(if is_shared { id.name() } else { "" }))
            };
            let Ok(mut dwarf) = gimli::Dwarf::load(load);
            dwarf.sup = self.supplement.as_ref().map(|supplement| supplement.shared().clone());
            Arc::new(dwarf)
        })
    }

    /// Large, and needed only for variables.
    pub fn location_lists(&self) -> gimli::LocationLists<Reader> {
        gimli::LocationLists::new(self.section(".debug_loc").into(), self.section(".debug_loclists").into())
    }

    fn headers(&self) -> impl Iterator<Item = gimli::UnitHeader<Reader>> + use<> {
        gimli::DebugInfo::from(self.section(".debug_info")).units().map_while(Result::ok)
    }

    pub fn unit_offsets(&self) -> &[usize] {
        self.unit_offsets.get_or_init(|| self.headers().map(|header| header.offset().0).collect())
    }

    /// The offsets of the units that end within the first `limit` bytes.
    pub fn units_within(&self, limit: usize) -> impl Iterator<Item = usize> + use<> {
        let start = self.elf.section(".debug_info").map(|section| section.through(limit as u64).slice(0, limit as u64));
        gimli::DebugInfo::from(reader(start.unwrap_or_default()))
            .units()
            .map_while(Result::ok)
            .map(|header| header.offset().0)
    }

    pub fn unit(&self, offset: usize) -> Option<Arc<Unit>> {
        let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
        units.entry(offset).or_insert_with(|| self.parse_unit(offset)).clone()
    }

    /// Like [`DwarfFile::unit`], but keeps nothing.
    pub fn parse_unit(&self, offset: usize) -> Option<Arc<Unit>> {
        let debug_info = gimli::DebugInfo::from(self.through_table(".debug_info", offset)?);
        self.unit_from(debug_info.header_from_offset(gimli::DebugInfoOffset(offset)).ok()?)
    }

    fn unit_from(&self, header: gimli::UnitHeader<Reader>) -> Option<Arc<Unit>> {
        let shared = self.shared();
        #[expect(deprecated, reason = "the only way to copy a Dwarf")]
        let dwarf = gimli::Dwarf { sup: shared.sup.clone(), ..shared.borrow(Reader::clone) };
        let abbreviations = {
            let mut known = self.abbreviations.lock().unwrap_or_else(PoisonError::into_inner);
            known.entry(header.debug_abbrev_offset().0).or_insert_with(|| dwarf.abbreviations(&header).ok()).clone()?
        };
        let raw = without_line_table(&dwarf, header, abbreviations)?;
        Some(Arc::new(Unit { dwarf, raw, file: self.this.clone(), declarations: Declarations::default() }))
    }

    /// The line table of one of this file's units.
    pub fn line_program(&self, unit: &Arc<Unit>) -> Option<gimli::IncompleteLineProgram<Reader>> {
        let AttributeValue::DebugLineRef(offset) = unit.root()?.raw.attr_value(gimli::DW_AT_stmt_list)? else {
            return None;
        };
        let section = gimli::DebugLine::from(self.through_table(".debug_line", offset.0)?);
        section.program(offset, unit.raw.header.address_size(), None, None).ok()
    }

    /// The entry at an offset in `.debug_info`.
    pub fn entry(&self, offset: usize) -> Option<Die> {
        let offsets = self.unit_offsets();
        let &start = offsets[..offsets.partition_point(|&start| start <= offset)].last()?;
        self.unit(start)?.entry(gimli::UnitOffset(offset - start))
    }

    /// The type that `-fdebug-types-section` moved to a unit of its own.
    pub fn type_with_signature(&self, signature: gimli::DebugTypeSignature) -> Option<Die> {
        let described = |header: &gimli::UnitHeader<Reader>| match header.type_() {
            UnitType::Type { type_signature, type_offset } => Some((type_signature, type_offset)),
            _ => None,
        };
        let type_units = self.type_units.get_or_init(|| {
            let version_4 = gimli::DebugTypes::from(self.section(".debug_types")).units().map_while(Result::ok);
            self.headers().chain(version_4).filter_map(|header| Some((described(&header)?.0, header))).collect()
        });
        let header = type_units.get(&signature)?;
        self.unit_from(header.clone())?.entry(described(header)?.1)
    }
}

/// Like `gimli::Unit::new`, which would also inflate and parse a line table that most uses of a unit never need.
fn without_line_table(
    dwarf: &gimli::Dwarf<Reader>,
    header: gimli::UnitHeader<Reader>,
    abbreviations: Arc<gimli::Abbreviations>,
) -> Option<gimli::Unit<Reader>> {
    let root = header.entry(&abbreviations, header.root_offset()).ok()?;
    let base =
        |names: &[gimli::DwAt]| names.iter().find_map(|&name| root.attr_value_raw(name)?.offset_value()).unwrap_or(0);
    let mut unit = gimli::Unit {
        str_offsets_base: gimli::DebugStrOffsetsBase(base(&[gimli::DW_AT_str_offsets_base])),
        addr_base: gimli::DebugAddrBase(base(&[gimli::DW_AT_addr_base, gimli::DW_AT_GNU_addr_base])),
        loclists_base: gimli::DebugLocListsBase(base(&[gimli::DW_AT_loclists_base])),
        rnglists_base: gimli::DebugRngListsBase(base(&[gimli::DW_AT_rnglists_base, gimli::DW_AT_GNU_ranges_base])),
        dwo_id: match (header.type_(), root.attr_value(gimli::DW_AT_GNU_dwo_id)) {
            (UnitType::Skeleton(id), _) | (_, Some(AttributeValue::DwoId(id))) => Some(id),
            _ => None,
        },
        name: None,
        comp_dir: None,
        low_pc: 0,
        line_program: None,
        header,
        abbreviations,
    };
    unit.comp_dir = root.attr_value(gimli::DW_AT_comp_dir).and_then(|folder| dwarf.attr_string(&unit, folder).ok());
    unit.low_pc =
        root.attr_value(gimli::DW_AT_low_pc).and_then(|start| dwarf.attr_address(&unit, start).ok()?).unwrap_or(0);
    Some(unit)
}

impl Unit {
    /// The address in the binary for one of this unit's. They differ only in a debug map's object file.
    pub fn linked(&self, address: u64) -> Option<u64> {
        let file = self.file.upgrade();
        file.as_ref()
            .and_then(|file| file.placement.as_ref())
            .map_or(Some(address), |placement| placement.linked(address))
    }
    pub fn entry(self: &Arc<Self>, offset: gimli::UnitOffset) -> Option<Die> {
        Some(Die { unit: self.clone(), raw: self.raw.entry(offset).ok()? })
    }

    pub fn root(self: &Arc<Self>) -> Option<Die> {
        self.entry(self.raw.header.root_offset())
    }

    pub fn text(&self, value: AttributeValue<Reader>) -> Option<String> {
        let bytes: &[u8] = &self.dwarf.attr_string(&self.raw, value).ok()?;
        Some(String::from_utf8_lossy(&bytes[..bytes.len().min(crate::limits::LONGEST_NAME)]).into_owned())
    }

    /// Visits every entry whose tag and depth are wanted. Skipping the others' attributes is what makes it fast.
    pub fn scan(
        self: &Arc<Self>,
        wanted: impl Fn(gimli::DwTag, isize) -> bool,
        mut visit: impl FnMut(&Die),
    ) -> Option<()> {
        let mut entries = self.raw.entries_raw(None).ok()?;
        let mut die = Die { unit: self.clone(), raw: gimli::DebuggingInformationEntry::null() };
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            match entries.read_abbreviation().ok()? {
                Some(abbreviation) if wanted(abbreviation.tag(), depth) => {
                    entries.read_attributes(abbreviation.attributes(), &mut die.raw.attrs).ok()?;
                    (die.raw.tag, die.raw.has_children) = (abbreviation.tag(), abbreviation.has_children());
                    (die.raw.offset, die.raw.depth) = (offset, depth);
                    visit(&die);
                }
                Some(abbreviation) => entries.skip_attributes(abbreviation.attributes()).ok()?,
                None => {}
            }
        }
        Some(())
    }
}
