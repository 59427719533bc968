//! What one unit declares. Each index is built on first use.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{Abbreviation, DwTag, Operation, UnitOffset};
use rustc_hash::FxHashMap;

use super::die::{Die, Entry};
use super::nesting::Outline;
use super::scan::{Extent, has};
use super::types::is_record;
use super::unit::Unit;
use super::{Member, Scope, Type};
use crate::lock;

type Code = gimli::Expression<crate::Reader>;

#[derive(Default)]
pub(super) struct Declarations {
    symbols: OnceLock<Symbols>,
    /// Just the variables outside functions, which are far quicker to find.
    outer_variables: OnceLock<Symbols>,
    /// Defined records, by their own names.
    records: OnceLock<FxHashMap<String, Vec<UnitOffset>>>,
    /// The children of each record, without its methods and nested types.
    layouts: Mutex<FxHashMap<UnitOffset, Vec<(DwTag, UnitOffset)>>>,
    pub outline: OnceLock<Outline>,
    /// The entries that were read lately. A search through memory comes to the same types again and again.
    entries: Mutex<FxHashMap<UnitOffset, Arc<Entry>>>,
    /// What the location list at an offset has for an address. One in an interpreter's loop is long.
    pub locations: Mutex<FxHashMap<(usize, u64), Option<Code>>>,
    pub paths: Mutex<FxHashMap<UnitOffset, Option<Vec<String>>>>,
}

#[derive(Default)]
struct Symbols {
    /// Functions and variables, by linkage name.
    named: FxHashMap<String, UnitOffset>,
    /// Variables with a fixed address, whose symbols may be numbered.
    placed: FxHashMap<u64, UnitOffset>,
}

impl Unit {
    pub fn entry(self: &Arc<Self>, offset: UnitOffset) -> Option<Die> {
        const MOST_KEPT: usize = 2048;
        let mut kept = lock(&self.declarations.entries);
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        let raw = match kept.entry(offset) {
            Occupied(known) => known.into_mut(),
            Vacant(room) => room.insert(self.check(self.raw.entry(offset))?.into()),
        };
        Some(Die {
            unit: self.clone(),
            raw: raw.clone(),
        })
    }
    fn symbols(self: &Arc<Self>) -> &Symbols {
        self.declarations.symbols.get_or_init(|| {
            let mut symbols = Symbols::default();
            let has_symbol = |form: &Abbreviation, _, _| {
                matches!(
                    form.tag(),
                    gimli::DW_TAG_variable | gimli::DW_TAG_subprogram
                )
            };
            self.scan(Extent::All, has_symbol, |die| symbols.add(die));
            symbols
        })
    }

    fn outer_variables(self: &Arc<Self>) -> &Symbols {
        self.declarations.outer_variables.get_or_init(|| {
            let mut symbols = Symbols::default();
            let is_defined = |form: &Abbreviation, _, _| {
                form.tag() == gimli::DW_TAG_variable && has(form, &[gimli::DW_AT_location])
            };
            self.scan(Extent::Outer, is_defined, |die| symbols.add(die));
            symbols
        })
    }

    pub fn placed_variables(self: &Arc<Self>) -> impl Iterator<Item = Die> {
        let offsets = self.outer_variables().placed.values();
        offsets.filter_map(|&offset| self.entry(offset))
    }

    /// The defined records with this name, in any namespace.
    pub fn records(self: &Arc<Self>, name: &str) -> impl Iterator<Item = Die> {
        let records = self.declarations.records.get_or_init(|| {
            let mut records = FxHashMap::<_, Vec<_>>::default();
            let is_defined = |form: &Abbreviation, _, _| {
                is_record(form.tag()) && !has(form, &[gimli::DW_AT_declaration])
            };
            self.scan(Extent::All, is_defined, |die| {
                if let Some(name) = die.name() {
                    records.entry(name).or_default().push(die.raw.offset());
                }
            });
            records
        });
        let offsets = records.get(name).into_iter().flatten();
        offsets.filter_map(|&offset| self.entry(offset))
    }
}

impl Symbols {
    fn add(&mut self, die: &Die) {
        let offset = die.raw.offset();
        if let Some(address) = die.fixed_address() {
            self.placed.insert(address, offset);
        }
        let is_global = die.flag(gimli::DW_AT_external)
            || (die.tag() == gimli::DW_TAG_subprogram && die.raw.depth() == 1)
            || matches!(die.fixed_location().nth(1), Some(Operation::TLS));
        if !is_global {
            return;
        }
        let name = die.own_text(gimli::DW_AT_linkage_name);
        if let Some(name) = name.or_else(|| die.own_text(gimli::DW_AT_name)) {
            self.named.insert(name, offset);
        }
    }
}

impl Die {
    /// The operations of a location that is the same everywhere.
    pub(super) fn fixed_location(&self) -> impl Iterator<Item = Operation<crate::Reader>> + use<> {
        let encoding = self.unit.raw.encoding();
        let location = self.raw.attr_value(gimli::DW_AT_location);
        let code = location.and_then(|location| location.exprloc_value());
        code.into_iter()
            .flat_map(move |code| code.operations(encoding))
            .map_while(Result::ok)
    }

    /// The address in the binary of a global or a static.
    pub(super) fn fixed_address(&self) -> Option<u64> {
        let Unit { dwarf, raw, .. } = &*self.unit;
        let mut operations = self.fixed_location();
        let address = match (operations.next()?, operations.next()) {
            (Operation::Address { address }, None) => address,
            (Operation::AddressIndex { index }, None) => dwarf.address(raw, index).ok()?,
            _ => return None,
        };
        self.unit.linked(address)
    }

    /// The fields, bases, variants and template arguments of a record. A class of the standard
    /// library has hundreds of methods between them, so where they are is kept.
    pub(super) fn layout(&self, is_wanted: impl Fn(DwTag) -> bool) -> Vec<Die> {
        let is_layout = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_member
                    | gimli::DW_TAG_inheritance
                    | gimli::DW_TAG_variant_part
                    | gimli::DW_TAG_template_type_parameter
                    | gimli::DW_TAG_template_value_parameter
            )
        };
        let mut layouts = lock(&self.unit.declarations.layouts);
        let offsets = layouts.entry(self.raw.offset()).or_insert_with(|| {
            let children = self.children_where(is_layout).into_iter();
            children
                .map(|child| (child.tag(), child.raw.offset()))
                .collect()
        });
        offsets
            .iter()
            .filter(|(tag, _)| is_wanted(*tag))
            .filter_map(|&(_, offset)| self.unit.entry(offset))
            .collect()
    }
}

impl Scope {
    /// The units that may declare what this function uses: its own, and with link-time
    /// optimisation its origin's.
    pub(super) fn units(&self) -> impl Iterator<Item = Arc<Unit>> {
        self.die.with_origins().map(|die| die.unit)
    }

    /// The name and type of the global with this symbol and, unless it is a thread-local, this
    /// address.
    pub fn global(&self, symbol: &str, address: Option<u64>) -> Option<(String, Type)> {
        let placed = |symbols: &Symbols| symbols.placed.get(&address?).copied();
        let die = self.units().find_map(|unit| {
            if address.is_some()
                && let Some(offset) = placed(unit.outer_variables())
            {
                return unit.entry(offset);
            }
            let symbols = unit.symbols();
            let named = symbols.named.get(symbol);
            let named = named.or_else(|| symbols.named.get(&names::demangle(symbol)));
            unit.entry(placed(symbols).or(named.copied())?)
        })?;
        Some((die.name()?, Type::of(&die)?))
    }

    /// What the function with this symbol returns, if this unit declares it.
    pub fn result_of(&self, symbol: &str) -> Option<Type> {
        let declared = |unit: Arc<Unit>| unit.entry(*unit.symbols().named.get(symbol)?);
        Type::of(&self.units().find_map(declared)?)
    }

    /// Whether any record in this unit embeds or inherits a `base`, so that a pointer to one may
    /// lead to more.
    pub fn is_extended(&self, base: &Type) -> bool {
        let is_base = |member: &Member| member.ty.is_same_as(base);
        self.units().any(|unit| {
            let mut found = false;
            unit.scan(
                Extent::All,
                |form, _, _| is_record(form.tag()),
                |die| found = found || Type::new(die.clone()).read_members().iter().any(is_base),
            );
            found
        })
    }
}
