//! One unit, and the strings that it refers to.

use std::sync::{Arc, Weak};

use gimli::AttributeValue;

use super::declarations::Declarations;
use super::die::Die;
use super::file::{DwarfFile, STRINGS};
use super::split_types::SplitTypes;
use crate::Reader;
use crate::damage::DamageLog;

/// A unit, with as much of each section as it needs.
pub(super) struct Unit {
    pub dwarf: gimli::Dwarf<Reader>,
    pub raw: gimli::Unit<Reader>,
    /// Dangling for a split unit, which refers to nothing outside itself but type units.
    pub file: Weak<DwarfFile>,
    /// Dangling for any other unit.
    pub split_types: Weak<SplitTypes>,
    pub damage: DamageLog,
    pub declarations: Declarations,
}

/// Another handle on the same sections.
#[expect(deprecated, reason = "the only way to copy a Dwarf")]
pub(super) fn copy(dwarf: &gimli::Dwarf<Reader>) -> gimli::Dwarf<Reader> {
    gimli::Dwarf {
        sup: dwarf.sup.clone(),
        ..dwarf.borrow(Reader::clone)
    }
}

impl Unit {
    /// One that is in a `.dwo` or `.dwp` file.
    pub fn split(
        dwarf: gimli::Dwarf<Reader>,
        raw: gimli::Unit<Reader>,
        types: &Arc<SplitTypes>,
        damage: &DamageLog,
    ) -> Arc<Unit> {
        Arc::new(Unit {
            dwarf,
            raw,
            file: Weak::new(),
            split_types: Arc::downgrade(types),
            damage: damage.clone(),
            declarations: Declarations::default(),
        })
    }

    /// The address in the binary for one of this unit's. They differ only in a debug map's object
    /// file.
    pub fn linked(&self, address: u64) -> Option<u64> {
        let file = self.file.upgrade();
        match file.as_ref().and_then(|file| file.placement.as_ref()) {
            Some(placement) => placement.linked(address),
            None => Some(address),
        }
    }

    /// What was read from its entries, unless they are damaged.
    pub fn check<T>(&self, result: gimli::Result<T>) -> Option<T> {
        self.damage.check(self.raw.header.section().name(), result)
    }

    pub fn root(self: &Arc<Self>) -> Option<Die> {
        self.entry(self.raw.header.root_offset())
    }

    pub fn dwo_name(&self) -> Option<AttributeValue<Reader>> {
        self.check(self.raw.dwo_name())?
    }

    pub fn string(&self, value: AttributeValue<Reader>) -> Option<Reader> {
        let offset = match value {
            AttributeValue::String(bytes) => return Some(bytes),
            AttributeValue::DebugLineStrRef(offset) => {
                return self
                    .damage
                    .check(".debug_line_str", self.dwarf.line_string(offset));
            }
            // A supplement that was not found is reported as such.
            AttributeValue::DebugStrRefSup(offset) => {
                let supplement = self.file.upgrade()?.supplement.clone()?;
                return supplement
                    .damage()
                    .check(STRINGS, supplement.string(offset));
            }
            AttributeValue::DebugStrRef(offset) => offset,
            AttributeValue::DebugStrOffsetsIndex(index) => self
                .damage
                .check(STRINGS, self.dwarf.string_offset(&self.raw, index))?,
            _ => return None,
        };
        match self.file.upgrade() {
            Some(file) => self.damage.check(STRINGS, file.string(offset)),
            None => self.damage.check(STRINGS, self.dwarf.string(offset)),
        }
    }

    pub fn text(&self, value: AttributeValue<Reader>) -> Option<String> {
        let bytes: &[u8] = &self.string(value)?;
        Some(String::from_utf8_lossy(&bytes[..bytes.len().min(names::LONGEST_NAME)]).into_owned())
    }
}
