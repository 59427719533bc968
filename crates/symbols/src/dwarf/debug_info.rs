//! From an address to the unit that describes it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{DebugAranges, LittleEndian};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code_unit::CodeUnit;
use super::file::{DwarfFile, STRINGS};
use super::placement::Placement;
use super::range_index::RangeIndex;
use super::split::SplitFiles;
use super::supplement::SupplementLink;
use super::unit::Unit;
use super::{Scope, assembly};
use crate::file::ObjectFile;
use crate::search::Finder;
use crate::{Location, lock};

const ARANGES: &str = ".debug_aranges";

/// A binary's DWARF.
pub struct DebugInfo {
    pub(super) file: Arc<DwarfFile>,
    split_files: SplitFiles,
    missing_supplement: Option<PathBuf>,
    /// From `.debug_aranges`, which costs nothing of `.debug_info`.
    listed: OnceLock<Listed>,
    /// The units that it leaves out, from `.gdb_index` or else their roots. clang and Julia write none of it.
    unlisted: OnceLock<RangeIndex>,
    code_units: Mutex<FxHashMap<usize, Option<Arc<CodeUnit>>>>,
    /// By the unit's rank. `None` for compiled code.
    assembly: Mutex<FxHashMap<usize, Option<assembly::LineProgram>>>,
}

struct Listed {
    ranges: RangeIndex,
    /// Each unit's offset and the size of its addresses, in order.
    units: Vec<(usize, u8)>,
}

impl Listed {
    fn of(file: &DwarfFile) -> Listed {
        let section = file.section(ARANGES);
        let headers = DebugAranges::new(&section, LittleEndian).headers();
        let mut ranges = Vec::new();
        let mut units = Vec::new();
        for header in headers.map_while(|it| file.damage().check(ARANGES, it)) {
            let unit = header.debug_info_offset().0;
            units.push((unit, header.encoding().address_size));
            let entries = header
                .entries()
                .map_while(|it| file.damage().check(ARANGES, it));
            ranges.extend(entries.map(|entry| (entry.range(), unit)));
        }
        units.sort_unstable();
        file.note_units(units.iter().map(|it| it.0));
        Listed {
            ranges: RangeIndex::new(ranges, file.lowest_address()),
            units,
        }
    }
}

/// Strings are wanted from all over their section, but only once a unit has been inflated.
fn prepare(file: &ObjectFile, finder: &Finder) {
    finder.cache(file);
    if let Some(strings) = file.section(STRINGS) {
        strings.survey();
    }
}

impl DebugInfo {
    pub(crate) fn new(file: Arc<ObjectFile>, binary: Option<PathBuf>, finder: Finder) -> DebugInfo {
        DebugInfo::placed(file, binary, finder, None)
    }

    /// `placement` is for an object file in a debug map.
    pub(super) fn placed(
        file: Arc<ObjectFile>,
        binary: Option<PathBuf>,
        finder: Finder,
        placement: Option<Placement>,
    ) -> DebugInfo {
        prepare(&file, &finder);
        let mut supplement = None;
        let mut missing_supplement = None;
        if let Some(link) = SupplementLink::of(&file) {
            match link.find(&file, &finder) {
                Some(found) => {
                    prepare(&found, &finder);
                    supplement = Some(DwarfFile::new(Arc::new(found), None, None));
                }
                None => missing_supplement = Some(link.path),
            }
        }
        let mut owners = Vec::from_iter(binary);
        owners.extend(file.path.clone());
        owners.dedup();
        DebugInfo {
            file: DwarfFile::new(file, supplement, placement),
            split_files: SplitFiles::new(owners, finder),
            missing_supplement,
            listed: OnceLock::new(),
            unlisted: OnceLock::new(),
            code_units: Mutex::default(),
            assembly: Mutex::default(),
        }
    }

    fn listed(&self) -> &Listed {
        self.listed.get_or_init(|| Listed::of(&self.file))
    }

    fn unlisted(&self) -> &RangeIndex {
        self.unlisted.get_or_init(|| {
            let listed: FxHashSet<_> = self.listed().ranges.offsets().collect();
            let ranges = self.file.unit_ranges(|unit| !listed.contains(&unit));
            RangeIndex::new(ranges, self.file.lowest_address())
        })
    }

    fn in_assembly(&self, address: u64) -> Option<Location> {
        if !self.file.is_compressed() {
            return None;
        }
        let Listed { ranges, units } = self.listed();
        let unit = ranges.at(address)?;
        let rank = units.binary_search_by_key(&unit, |it| it.0).ok()?;
        let read = || assembly::line_program(&self.file, rank, units[rank].1);
        let program = lock(&self.assembly)
            .entry(rank)
            .or_insert_with(read)
            .clone();
        assembly::locate(&self.file, program?, address)
    }

    /// The files that its DWARF refers to and that were not found, as far as they have been needed.
    pub(crate) fn missing_files(&self) -> Vec<String> {
        let code_units = lock(&self.code_units);
        let loaded = code_units.values().flatten();
        let mut missing: Vec<_> = loaded.filter_map(|it| it.missing_split_file()).collect();
        if let Some(path) = &self.missing_supplement {
            missing.push(path.display().to_string());
        }
        missing.sort();
        missing
    }

    pub(super) fn code_unit(&self, address: u64) -> Option<Arc<CodeUnit>> {
        let listed = self.listed().ranges.at(address);
        let file = self.file.damage().file();
        let unlisted =
            || match self.file.is_costly_start(address) && !self.listed().units.is_empty() {
                true => None,
                false => self.unlisted().at(address),
            };
        let Some(offset) = listed.or_else(unlisted) else {
            log::debug!(target: "name", "{file}+{address:#x}: no line: no readable unit covers it");
            return None;
        };
        let unit = self.code_unit_at(offset);
        if unit.is_none() {
            log::debug!(target: "name", "{file}+{address:#x}: no line: its unit cannot be read");
        }
        unit
    }

    /// Every unit that claims `address`, starting with the one that is taken to have it.
    pub(super) fn code_units_at(&self, address: u64) -> impl Iterator<Item = Arc<CodeUnit>> {
        let listed = &self.listed().ranges;
        let index = match listed.at(address) {
            Some(_) => listed,
            None => self.unlisted(),
        };
        let mut seen = FxHashSet::default();
        let offsets = index.all_at(address).filter(move |&it| seen.insert(it));
        offsets.filter_map(|offset| self.code_unit_at(offset))
    }

    /// Every unit in order, inflated only as far as the iterator goes.
    pub(super) fn units(&self) -> impl Iterator<Item = Arc<Unit>> {
        self.code_units().map(|unit| unit.full.clone())
    }

    pub(super) fn code_units(&self) -> impl Iterator<Item = Arc<CodeUnit>> {
        let offsets = std::iter::successors(Some(0), |&offset| self.file.next_unit(offset));
        offsets.filter_map(|offset| self.code_unit_at(offset))
    }

    fn code_unit_at(&self, offset: usize) -> Option<Arc<CodeUnit>> {
        let load = || {
            let skeleton = self.file.unit(offset)?;
            Some(Arc::new(CodeUnit::new(skeleton, &self.split_files)))
        };
        let mut code_units = lock(&self.code_units);
        code_units.entry(offset).or_insert_with(load).clone()
    }

    pub(crate) fn scopes(&self, address: u64) -> Vec<Scope> {
        if self.in_assembly(address).is_some() {
            return Vec::new();
        }
        let unit = self.code_unit(address);
        unit.map(|unit| unit.scopes(address)).unwrap_or_default()
    }

    pub(crate) fn locate(&self, address: u64) -> Vec<Location> {
        if let Some(line) = self.in_assembly(address) {
            return vec![line];
        }
        let unit = self.code_unit(address);
        unit.map(|unit| unit.locate(address)).unwrap_or_default()
    }
}
