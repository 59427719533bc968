//! The functions, inlined calls and lines of one compilation unit.

use std::sync::{Arc, OnceLock};

use super::Scope;
use super::die::Die;
use super::lines::{LineRow, Lines};
use super::range_index::RangeIndex;
use super::scan::{Extent, has};
use super::split::SplitFiles;
use super::twins::Definitions;
use super::unit::Unit;
use crate::limits::DEEPEST_INLINING;
use crate::{Location, Reader};

pub(super) struct CodeUnit {
    /// Has the line table.
    skeleton: Arc<Unit>,
    /// Has the entries. The same unit, unless DWARF is split.
    pub full: Arc<Unit>,
    lines: OnceLock<Option<Lines>>,
    /// With whether that left any entries out.
    outer_functions: OnceLock<(RangeIndex, bool)>,
    all_functions: OnceLock<RangeIndex>,
    pub definitions: [OnceLock<Definitions>; 2],
}

impl CodeUnit {
    pub fn new(skeleton: Arc<Unit>, split_files: &SplitFiles) -> CodeUnit {
        let full = split_files
            .unit_for(&skeleton)
            .unwrap_or_else(|| skeleton.clone());
        CodeUnit {
            skeleton,
            full,
            lines: OnceLock::new(),
            outer_functions: OnceLock::new(),
            all_functions: OnceLock::new(),
            definitions: Default::default(),
        }
    }

    pub fn missing_split_file(&self) -> Option<String> {
        if !Arc::ptr_eq(&self.skeleton, &self.full) {
            return None;
        }
        self.skeleton.text(self.skeleton.dwo_name()?)
    }

    fn functions(&self, extent: Extent) -> (RangeIndex, bool) {
        let has_code = |form: &gimli::Abbreviation, _, _| {
            form.tag() == gimli::DW_TAG_subprogram
                && has(form, &[gimli::DW_AT_low_pc, gimli::DW_AT_ranges])
        };
        let mut ranges = Vec::new();
        let has_skipped = self.full.scan(extent, has_code, |die| {
            let offset = die.raw.offset().0;
            ranges.extend(die.ranges().into_iter().map(|range| (range, offset)));
        });
        let file = self.skeleton.file.upgrade();
        let lowest = file.map_or(1, |file| file.lowest_address());
        (RangeIndex::new(ranges, lowest), has_skipped != Some(false))
    }

    fn outer_functions(&self) -> &(RangeIndex, bool) {
        self.outer_functions
            .get_or_init(|| self.functions(Extent::Outer))
    }

    /// Every function that claims `address`, starting with the one that is taken to run there.
    pub fn functions_at(&self, address: u64) -> impl Iterator<Item = Die> {
        let others = self.outer_functions().0.all_at(address).skip(1);
        let others = others.filter_map(|offset| self.full.entry(gimli::UnitOffset(offset)));
        self.function_at(address).into_iter().chain(others)
    }

    fn function_at(&self, address: u64) -> Option<Die> {
        let (outer, has_skipped) = self.outer_functions();
        let mut offset = outer.at(address);
        // gcc puts a lambda inside the function that has it.
        if offset.is_none() && *has_skipped {
            let all = self
                .all_functions
                .get_or_init(|| self.functions(Extent::All).0);
            offset = all.at(address);
        }
        self.full.entry(gimli::UnitOffset(offset?))
    }

    /// Innermost first.
    pub fn scopes(&self, address: u64) -> Vec<Scope> {
        match self.function_at(address) {
            Some(function) => self.scopes_in(&function, address),
            None => Vec::new(),
        }
    }

    pub fn scopes_in(&self, function: &Die, address: u64) -> Vec<Scope> {
        let mut scopes = vec![Scope::new(function.clone(), function.clone(), address)];
        let descent = self.descend(function, address, &mut scopes);
        self.full.check(descent);
        scopes.reverse();
        scopes
    }

    fn descend(&self, function: &Die, address: u64, scopes: &mut Vec<Scope>) -> gimli::Result<()> {
        let mut cursor = self.full.raw.entries_at_offset(function.raw.offset())?;
        cursor.next_entry()?;
        while scopes.len() < DEEPEST_INLINING
            && let Some(inner) = self.child_at(&mut cursor, address)?
        {
            match scopes.last_mut() {
                Some(scope) if inner.tag() == gimli::DW_TAG_lexical_block => {
                    scope.blocks.push(inner)
                }
                _ => scopes.push(Scope::new(inner, function.clone(), address)),
            }
        }
        Ok(())
    }

    /// Moves the cursor down to the block or inlined call that holds `address`.
    fn child_at(
        &self,
        cursor: &mut gimli::EntriesCursor<Reader>,
        address: u64,
    ) -> gimli::Result<Option<Die>> {
        if !cursor.current().is_some_and(|it| it.has_children()) || !cursor.next_entry()? {
            return Ok(None);
        }
        while let Some(entry) = cursor.current() {
            if let gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block = entry.tag() {
                let die = Die {
                    unit: self.full.clone(),
                    raw: entry.clone().into(),
                };
                if die.covers(address) {
                    return Ok(Some(die));
                }
            }
            cursor.next_sibling()?;
        }
        Ok(None)
    }

    pub fn lines(&self) -> Option<&Lines> {
        self.lines
            .get_or_init(|| Lines::of(&self.skeleton))
            .as_ref()
    }

    /// The file and the line where a function of this unit is declared.
    pub fn declaration(&self, function: &Die) -> Option<(String, u64)> {
        let number = |name| {
            let holder = function.holder_of(name)?;
            // Another unit numbers its files in its own way.
            holder
                .number(name)
                .filter(|_| Arc::ptr_eq(&holder.unit, &self.full))
        };
        let file = self.lines()?.file_path(number(gimli::DW_AT_decl_file)?)?;
        Some((file, number(gimli::DW_AT_decl_line)?))
    }

    /// Innermost first. Code that belongs to no function still has a line.
    pub fn locate(&self, address: u64) -> Vec<Location> {
        let row = self.lines().and_then(|lines| lines.at(address));
        self.locations(&self.scopes(address), row, address)
    }

    /// The names and lines of `scopes`. `row` is the innermost one's.
    pub fn locations(&self, scopes: &[Scope], row: Option<LineRow>, address: u64) -> Vec<Location> {
        let lines = self.lines();
        let place = |file: Option<u64>, line: Option<u64>| Location {
            function: None,
            language: None,
            file: file.and_then(|file| lines?.file_path(file)),
            line: line.filter(|&line| line != 0).map(|line| line as u32),
        };
        let file = self.skeleton.damage.file();
        let why_no_line = match (lines, row) {
            (None, _) => Some("its unit has no readable line table"),
            (_, None) => Some("its unit's line table leaves it out"),
            (_, Some(LineRow { line: 0, .. })) => Some("the compiler gave it line 0"),
            _ => None,
        };
        if let Some(reason) = why_no_line {
            log::debug!(target: "name", "{file}+{address:#x}: no line: {reason}");
        }
        let mut next = place(
            row.map(|row| row.file.into()),
            row.map(|row| row.line.into()),
        );
        let mut locations = Vec::new();
        for scope in scopes {
            let call = place(
                scope.die.number(gimli::DW_AT_call_file),
                scope.die.number(gimli::DW_AT_call_line),
            );
            let mut location = std::mem::replace(&mut next, call);
            // Line 0 keeps the file of the row before it, which may be another function's.
            if location.line.is_none() && location.file.is_some() {
                location.file = self
                    .declaration(&scope.die)
                    .map(|(file, _)| file)
                    .or(location.file);
            }
            locations.push(Location {
                function: scope.name(),
                language: Some(scope.language()),
                ..location
            });
        }
        if locations.is_empty() {
            log::debug!(target: "name", "{file}+{address:#x}: no function in its unit covers it");
            locations.push(next);
        }
        locations
    }
}
