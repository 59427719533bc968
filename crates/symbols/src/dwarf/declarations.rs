//! Globals, functions and records, looked up by name.

use std::sync::Arc;

use gimli::UnitOffset;
use rustc_hash::FxHashMap;

use super::die::Die;
use super::file::Unit;
use super::types::is_record;
use super::{Scope, Type};

/// How much of `.debug_info` we read to find the definition of a record that is only declared where it is used.
const LARGEST_SEARCH: usize = 32 << 20;

/// What one unit declares.
#[derive(Default)]
pub(super) struct Declarations {
    /// Functions and variables, by symbol.
    symbols: FxHashMap<String, UnitOffset>,
    /// Variables with a fixed address, whose symbols may be mangled or numbered.
    addresses: FxHashMap<u64, UnitOffset>,
    /// Defined records, by qualified name.
    definitions: FxHashMap<String, UnitOffset>,
    /// The qualified names of all named records.
    names: FxHashMap<UnitOffset, String>,
}

impl Unit {
    fn declarations(self: &Arc<Self>) -> &Declarations {
        self.declarations.get_or_init(|| {
            let mut found = Declarations::default();
            // The namespaces, records and functions around the current entry, with their depths.
            let mut path: Vec<(isize, String, bool)> = Vec::new();
            let is_wanted =
                |tag| is_record(tag) || matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_subprogram | gimli::DW_TAG_namespace);
            self.scan(is_wanted, |die| {
                path.truncate(path.partition_point(|(depth, ..)| *depth < die.raw.depth()));
                let name = die.own_text(gimli::DW_AT_name).unwrap_or_default();
                let is_function = die.tag() == gimli::DW_TAG_subprogram;
                if is_record(die.tag()) && !name.is_empty() {
                    let qualified = path.iter().map(|(_, name, _)| &**name).chain([&*name]).collect::<Vec<_>>().join("::");
                    if !die.flag(gimli::DW_AT_declaration) {
                        found.definitions.insert(qualified.clone(), die.raw.offset());
                    }
                    found.names.insert(die.raw.offset(), qualified);
                } else if die.tag() != gimli::DW_TAG_namespace && !is_record(die.tag()) {
                    let is_local = path.iter().any(|(.., is_function)| *is_function) && !die.flag(gimli::DW_AT_external);
                    found.add_symbol(die, &name, is_local);
                }
                if die.raw.has_children() {
                    path.push((die.raw.depth(), name, is_function));
                }
            });
            found
        })
    }
}

impl Declarations {
    fn add_symbol(&mut self, die: &Die, name: &str, is_local: bool) {
        let location = die.raw.attr_value(gimli::DW_AT_location).and_then(|location| location.exprloc_value());
        let operations = location.into_iter().flat_map(|code| code.operations(die.unit.raw.encoding()));
        let mut is_thread_local = false;
        match operations.map_while(Result::ok).collect::<Vec<_>>()[..] {
            [gimli::Operation::Address { address }] => _ = self.addresses.insert(address, die.raw.offset()),
            [gimli::Operation::AddressIndex { index }] => {
                self.addresses.extend(die.unit.dwarf.address(&die.unit.raw, index).map(|address| (address, die.raw.offset())));
            }
            [_, gimli::Operation::TLS] => is_thread_local = true,
            _ => {}
        }
        if !is_local || is_thread_local {
            let symbol = die.own_text(gimli::DW_AT_linkage_name).unwrap_or_else(|| name.into());
            self.symbols.insert(symbol, die.raw.offset());
        }
    }
}

impl Die {
    /// For a record that is only declared here, its definition in another unit.
    /// C++ compilers describe a class only where its constructor or its vtable is.
    pub(super) fn definition(&self) -> Option<Die> {
        let name = self.unit.declarations().names.get(&self.raw.offset())?;
        let file = self.unit.file.upgrade()?;
        let offsets = file.unit_offsets().iter().take_while(|&&offset| offset < LARGEST_SEARCH);
        let mut units = offsets.filter_map(|&offset| file.unit(offset));
        units.find_map(|unit| unit.entry(*unit.declarations().definitions.get(name)?))
    }
}

impl Scope {
    /// The units that may declare what this function uses: its own, and with link-time optimisation its origin's.
    fn units(&self) -> impl Iterator<Item = Arc<Unit>> {
        self.die.with_origins().map(|die| die.unit)
    }

    /// The name and type of the global with this symbol and, unless it is a thread-local, this address.
    pub fn global(&self, symbol: &str, address: Option<u64>) -> Option<(String, Type)> {
        let die = self.units().find_map(|unit| {
            let Declarations { symbols, addresses, .. } = unit.declarations();
            let by_symbol = || symbols.get(symbol).or_else(|| symbols.get(&crate::demangle(symbol)));
            unit.entry(*address.and_then(|address| addresses.get(&address)).or_else(by_symbol)?)
        })?;
        Some((die.name()?, Type::of(&die)?))
    }

    /// What the function with this symbol returns, if this unit declares it.
    pub fn result_of(&self, symbol: &str) -> Option<Type> {
        Type::of(&self.units().find_map(|unit| unit.entry(*unit.declarations().symbols.get(symbol)?))?)
    }

    /// Whether any record in this unit starts with a `base`, so that a pointer to one may really point to more.
    pub fn is_extended(&self, base: &Type) -> bool {
        let name = base.bare_name();
        let is_base = |member: &super::Member| {
            (member.offset == 0 || member.name.is_none())
                && member.ty.bare().is_some_and(|die| Some(&die) == base.bare().as_ref() || (name.is_some() && die.name() == name))
        };
        self.units().any(|unit| {
            let mut found = false;
            unit.scan(is_record, |die| found = found || Type::new(die.clone()).members().iter().any(is_base));
            found
        })
    }
}

impl Type {
    /// The name of a record with its namespaces, or its module path in Rust.
    pub fn qualified_name(&self) -> Option<String> {
        let die = self.bare()?;
        die.unit.declarations().names.get(&die.raw.offset()).cloned()
    }
}
