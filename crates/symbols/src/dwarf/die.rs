//! One debugging information entry, and the references between entries.

use std::hash::Hash;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, DwTag};

use super::expression::Expression;
use super::root::range_section;
use super::split_types::described_by;
use super::unit::Unit;
use crate::Reader;

/// Longer than any real chain of typedefs or origins, and the end of a cyclic one.
pub(super) const LONGEST_CHAIN: usize = 32;

pub(super) type Entry = gimli::DebuggingInformationEntry<Reader>;

#[derive(Clone)]
pub(super) struct Die {
    pub unit: Arc<Unit>,
    pub raw: Arc<Entry>,
}

impl PartialEq for Die {
    fn eq(&self, other: &Die) -> bool {
        self.identity() == other.identity()
    }
}

impl Die {
    /// What tells it from every other entry.
    pub fn identity(&self) -> impl Eq + Hash + use<> {
        let Unit { raw, file, .. } = &*self.unit;
        let signature = described_by(&raw.header).map(|(signature, _)| signature);
        let unit = (file.as_ptr(), raw.dwo_id, signature, raw.header.offset());
        (self.raw.offset(), unit)
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag()
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        let attribute = self.raw.attr(name)?;
        attribute
            .udata_value()
            .or(attribute.sdata_value().map(|signed| signed as u64))
    }

    /// Rust's 128-bit discriminants are blocks of bytes.
    pub fn wide_number(&self, name: DwAt) -> Option<u128> {
        match self.raw.attr_value(name)? {
            AttributeValue::Block(mut bytes) => gimli::Reader::read_u128(&mut bytes).ok(),
            AttributeValue::Data16(number) => Some(number),
            _ => self.number(name).map(u128::from),
        }
    }

    pub fn flag(&self, name: DwAt) -> bool {
        self.raw.attr_value(name) == Some(AttributeValue::Flag(true))
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        let Unit {
            dwarf, raw, damage, ..
        } = &*self.unit;
        let address = dwarf.attr_address(raw, self.raw.attr_value(name)?);
        damage.check(".debug_addr", address)?
    }

    pub fn own_text(&self, name: DwAt) -> Option<String> {
        self.unit.text(self.raw.attr_value(name)?)
    }

    pub fn follow(&self, name: DwAt) -> Option<Die> {
        let file = || self.unit.file.upgrade();
        match self.raw.attr_value(name)? {
            AttributeValue::UnitRef(offset) => self.unit.entry(offset),
            // What a linker leaves of a reference to an entry that it discarded.
            AttributeValue::DebugInfoRef(gimli::DebugInfoOffset(0)) => None,
            AttributeValue::DebugInfoRef(offset) => {
                match offset.to_unit_offset(&self.unit.raw.header) {
                    Some(inside) => self.unit.entry(inside),
                    None => file()?.entry(offset.0),
                }
            }
            AttributeValue::DebugInfoRefSup(offset) => file()?.supplement.as_ref()?.entry(offset.0),
            AttributeValue::DebugTypesRef(signature) => match self.unit.split_types.upgrade() {
                Some(types) => types.with_signature(signature),
                None => file()?.type_with_signature(signature),
            },
            _ => None,
        }
    }

    /// This entry, then those that it inherits attributes from.
    pub fn with_origins(&self) -> impl Iterator<Item = Die> + use<> {
        let mut next = Some(self.clone());
        let mut is_first = true;
        // Not `successors`, which would load another unit before knowing whether it is needed.
        let chain = std::iter::from_fn(move || {
            if !std::mem::take(&mut is_first) {
                let die = next.take()?;
                next = die
                    .follow(gimli::DW_AT_abstract_origin)
                    .or_else(|| die.follow(gimli::DW_AT_specification));
            }
            next.clone()
        });
        chain.take(LONGEST_CHAIN)
    }

    /// The entry that gives this one the attribute.
    pub fn holder_of(&self, name: DwAt) -> Option<Die> {
        self.with_origins().find(|die| die.raw.has_attr(name))
    }

    pub fn name(&self) -> Option<String> {
        self.holder_of(gimli::DW_AT_name)?
            .own_text(gimli::DW_AT_name)
    }

    pub fn linkage_name(&self) -> Option<String> {
        let own = |die: Die| {
            die.own_text(gimli::DW_AT_linkage_name)
                .or_else(|| die.own_text(gimli::DW_AT_MIPS_linkage_name))
        };
        self.with_origins().find_map(own)
    }

    pub fn children(&self) -> Vec<Die> {
        self.children_where(|_| true)
    }

    pub fn children_where(&self, is_wanted: impl Fn(DwTag) -> bool) -> Vec<Die> {
        let mut children = Vec::new();
        let mut read = || {
            let mut tree = self.unit.raw.entries_tree(Some(self.raw.offset()))?;
            let mut nodes = tree.root()?.children();
            while let Some(node) = nodes.next()? {
                if is_wanted(node.entry().tag()) {
                    children.push(Die {
                        unit: self.unit.clone(),
                        raw: node.entry().clone().into(),
                    });
                }
            }
            Ok(())
        };
        self.unit.check(read());
        children
    }

    pub fn ranges(&self) -> Vec<gimli::Range> {
        let mut ranges = Vec::new();
        match self.read_ranges(&mut ranges) {
            // Some linkers move code that they discard to the highest address.
            Ok(()) | Err(gimli::Error::AddressOverflow) => {}
            Err(error) => {
                let has_list = self.raw.has_attr(gimli::DW_AT_ranges);
                let section = range_section(self.unit.raw.encoding(), has_list);
                self.unit.damage.record(section, error);
            }
        }
        ranges
    }

    fn read_ranges(&self, ranges: &mut Vec<gimli::Range>) -> gimli::Result<()> {
        for range in self.unit.dwarf.die_ranges(&self.unit.raw, &self.raw)? {
            ranges.push(range?);
        }
        Ok(())
    }

    pub fn covers(&self, address: u64) -> bool {
        self.ranges()
            .iter()
            .any(|range| (range.begin..range.end).contains(&address))
    }

    /// The expression that an attribute gives for the code at `pc`.
    pub fn expression(&self, name: DwAt, pc: u64) -> Option<Expression> {
        let value = self.raw.attr_value(name)?;
        let encoding = self.unit.raw.encoding();
        if let Some(code) = value.exprloc_value() {
            return Some(Expression { code, encoding });
        }
        let section = match encoding.version {
            ..5 => ".debug_loc",
            _ => ".debug_loclists",
        };
        let listed = self.unit.listed_location(section, value, pc);
        let code = self.unit.damage.check(section, listed).flatten()?;
        Some(Expression { code, encoding })
    }
}

impl Unit {
    fn listed_location(
        &self,
        section: &str,
        list: AttributeValue<Reader>,
        pc: u64,
    ) -> Result<Option<gimli::Expression<Reader>>, crate::ReadError> {
        let Unit { dwarf, raw, .. } = self;
        let at_pc = |entries: gimli::LocListIter<Reader>| {
            for entry in entries {
                let entry = entry?;
                if (entry.range.begin..entry.range.end).contains(&pc) {
                    return Ok(Some(entry.data));
                }
            }
            Ok(None)
        };
        // A split unit has its lists with it.
        let Some(file) = self.file.upgrade() else {
            return Ok(dwarf.attr_locations(raw, list)?.map_or(Ok(None), at_pc)?);
        };
        let offset = match list {
            AttributeValue::DebugLocListsIndex(index) => file.location_list(raw, index.0)?,
            AttributeValue::LocationListsRef(offset) => offset.0,
            _ => return Ok(None),
        };
        if let Some(known) = crate::lock(&self.declarations.locations).get(&(offset, pc)) {
            return Ok(known.clone());
        }
        let found = file.in_location_list(section, offset, |lists| {
            let start = gimli::LocationListsOffset(0);
            at_pc(lists.locations(
                start,
                raw.encoding(),
                raw.low_pc,
                &dwarf.debug_addr,
                raw.addr_base,
            )?)
        })?;
        crate::lock(&self.declarations.locations).insert((offset, pc), found.clone());
        Ok(found)
    }
}
