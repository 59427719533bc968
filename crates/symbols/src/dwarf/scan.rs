//! Passes over a unit's entries that read as little of them as they can.

use std::sync::Arc;

use gimli::{Abbreviation, AttributeValue, DwAt};

use super::die::Die;
use super::unit::Unit;

/// How much of a unit is passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// It may leave out what is inside anything but a namespace. That is most of a unit from gcc.
    Outer,
    All,
}

pub(super) fn has(abbreviation: &Abbreviation, names: &[DwAt]) -> bool {
    abbreviation
        .attributes()
        .iter()
        .any(|attribute| names.contains(&attribute.name()))
}

impl Unit {
    /// Visits every entry whose form, offset and depth are wanted, and says whether any entries
    /// were left out. `None` if damage stopped it.
    pub fn scan(
        self: &Arc<Self>,
        extent: Extent,
        wanted: impl FnMut(&Abbreviation, gimli::UnitOffset, isize) -> bool,
        visit: impl FnMut(&Die),
    ) -> Option<bool> {
        self.check(self.try_scan(extent, wanted, visit))
    }

    fn try_scan(
        self: &Arc<Self>,
        extent: Extent,
        mut wanted: impl FnMut(&Abbreviation, gimli::UnitOffset, isize) -> bool,
        mut visit: impl FnMut(&Die),
    ) -> gimli::Result<bool> {
        let mut entries = self.raw.entries_raw(None)?;
        let mut outer_depth = 0;
        let mut has_skipped = false;
        let mut die = Die {
            unit: self.clone(),
            raw: gimli::DebuggingInformationEntry::null().into(),
        };
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let depth = outer_depth + entries.next_depth();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                continue;
            };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            let may_skip = extent == Extent::Outer && depth > 0 && tag != gimli::DW_TAG_namespace;
            let sibling = if wanted(abbreviation, offset, depth) {
                let raw = Arc::make_mut(&mut die.raw);
                entries.read_attributes(attributes, &mut raw.attrs)?;
                raw.tag = tag;
                raw.has_children = abbreviation.has_children();
                raw.offset = offset;
                raw.depth = depth;
                visit(&die);
                die.raw.attr_value_raw(gimli::DW_AT_sibling)
            } else if may_skip
                && let Some((last, others)) = attributes.split_last()
                && last.name() == gimli::DW_AT_sibling
            {
                entries.skip_attributes(others)?;
                Some(entries.read_attribute(*last)?.raw_value())
            } else {
                entries.skip_attributes(attributes)?;
                None
            };
            if may_skip
                && let Some(AttributeValue::UnitRef(next)) = sibling
                && next > entries.next_offset()
            {
                entries = self.raw.entries_raw(Some(next))?;
                outer_depth = depth;
                has_skipped = true;
            }
        }
        Ok(has_skipped)
    }
}
