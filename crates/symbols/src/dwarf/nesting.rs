//! The namespaces, types and functions around an entry. DWARF links entries only downwards.

use std::sync::Arc;

use gimli::UnitOffset;

use super::die::{Die, LONGEST_CHAIN};
use super::scan::Extent;
use super::unit::Unit;

/// How a namespace without a name is written in a path.
pub(super) const ANONYMOUS: &str = "(anonymous namespace)";

/// The entries that lie directly in the unit or in a namespace, in order, each with that namespace.
pub(super) struct Outline(Vec<(UnitOffset, Option<UnitOffset>)>);

impl Outline {
    fn of(unit: &Arc<Unit>) -> Outline {
        let mut entries = Vec::new();
        let mut open = Vec::new();
        let note = |form: &gimli::Abbreviation, offset, depth| {
            let Ok(namespaces) = usize::try_from(depth - 1) else {
                return false;
            };
            open.truncate(namespaces);
            if open.len() == namespaces {
                entries.push((offset, open.last().copied()));
                if form.tag() == gimli::DW_TAG_namespace {
                    open.push(offset);
                }
            }
            false
        };
        unit.scan(Extent::Outer, note, |_| {});
        Outline(entries)
    }

    /// The listed entry that is or holds the one at `offset`, and its namespace.
    fn around(&self, offset: UnitOffset) -> Option<(UnitOffset, Option<UnitOffset>)> {
        let after = self.0.partition_point(|(start, _)| *start <= offset);
        self.0[..after].last().copied()
    }
}

impl Die {
    /// The entries around this one, outermost first, without the unit's own.
    fn ancestors(&self) -> Option<Vec<Die>> {
        let (unit, target) = (&self.unit, self.raw.offset());
        let outline = unit.declarations.outline.get_or_init(|| Outline::of(unit));
        let (outer, mut namespace) = outline.around(target)?;

        let mut ancestors = Vec::new();
        while let Some(offset) = namespace {
            ancestors.push(unit.entry(offset)?);
            namespace = outline.around(offset)?.1;
        }
        ancestors.reverse();

        let mut current = unit.entry(outer)?;
        for _ in 0..LONGEST_CHAIN {
            if current.raw.offset() == target {
                return Some(ancestors);
            }
            let mut children = current.children().into_iter();
            let holder = children.rfind(|child| child.raw.offset() <= target)?;
            ancestors.push(std::mem::replace(&mut current, holder));
        }
        None
    }

    /// The names of what it is declared in, outermost first, and then its own.
    pub(super) fn path(&self) -> Option<Vec<String>> {
        let mut paths = crate::lock(&self.unit.declarations.paths);
        paths
            .entry(self.raw.offset())
            .or_insert_with(|| self.read_path())
            .clone()
    }

    fn read_path(&self) -> Option<Vec<String>> {
        // A definition may stand outside the namespace that declared it.
        let declaration = self.with_origins().last()?;
        let mut path = Vec::new();
        for ancestor in declaration.ancestors()? {
            let named = ancestor.follow(gimli::DW_AT_signature);
            let name = named.as_ref().unwrap_or(&ancestor).name();
            match (ancestor.tag(), name) {
                (gimli::DW_TAG_lexical_block, _) => {}
                (gimli::DW_TAG_subprogram, name) => path.push(name.unwrap_or_default() + "()"),
                (_, Some(name)) => path.push(name),
                (_, None) => path.push(ANONYMOUS.into()),
            }
        }
        path.push(self.name()?);
        Some(path)
    }
}
