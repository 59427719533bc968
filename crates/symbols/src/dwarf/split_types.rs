//! The type units that a split unit refers to by signature.

use std::sync::{Arc, Mutex, OnceLock};

use gimli::{DebugTypeSignature, Dwarf, DwarfPackage, UnitHeader, UnitOffset, UnitType};
use rustc_hash::FxHashMap;

use super::die::Die;
use super::unit::{Unit, copy};
use crate::damage::DamageLog;
use crate::{Reader, lock};

const INFO: &str = ".debug_info.dwo";

pub(super) enum Source {
    /// Every unit of a `.dwo` file.
    Loose(Vec<UnitHeader<Reader>>),
    Package(Arc<DwarfPackage<Reader>>),
}

pub(super) struct SplitTypes {
    source: Source,
    /// The sections of the unit that refers to them.
    dwarf: Dwarf<Reader>,
    damage: DamageLog,
    /// Where each type is among loose units.
    index: OnceLock<FxHashMap<DebugTypeSignature, usize>>,
    loaded: Mutex<FxHashMap<DebugTypeSignature, Option<Die>>>,
}

impl SplitTypes {
    pub fn new(source: Source, dwarf: &Dwarf<Reader>, damage: &DamageLog) -> Arc<SplitTypes> {
        Arc::new(SplitTypes {
            source,
            dwarf: copy(dwarf),
            damage: damage.clone(),
            index: OnceLock::new(),
            loaded: Mutex::default(),
        })
    }

    pub fn with_signature(self: &Arc<Self>, signature: DebugTypeSignature) -> Option<Die> {
        let mut loaded = lock(&self.loaded);
        let known = loaded.entry(signature);
        known.or_insert_with(|| self.load(signature)).clone()
    }

    fn load(self: &Arc<Self>, signature: DebugTypeSignature) -> Option<Die> {
        let Some((dwarf, header)) = self.find(signature) else {
            let file = self.damage.file();
            log::debug!(target: "file", "{file}: it has no type unit {:#x}", signature.0);
            return None;
        };
        let (_, offset) = described_by(&header)?;
        let raw = self.damage.check(INFO, dwarf.unit(header))?;
        Unit::split(dwarf, raw, self, &self.damage).entry(offset)
    }

    fn find(&self, signature: DebugTypeSignature) -> Option<(Dwarf<Reader>, UnitHeader<Reader>)> {
        match &self.source {
            Source::Loose(headers) => {
                let index = self.index.get_or_init(|| {
                    let numbered = headers.iter().zip(0..);
                    numbered
                        .filter_map(|(header, index)| Some((described_by(header)?.0, index)))
                        .collect()
                });
                Some((copy(&self.dwarf), headers[*index.get(&signature)?].clone()))
            }
            Source::Package(package) => {
                let found = package.find_tu(signature, &self.dwarf);
                let dwarf = self.damage.check(".debug_tu_index", found)??;
                let header = dwarf.units().chain(dwarf.type_units()).next()?;
                Some((dwarf, self.damage.check(INFO, header)?))
            }
        }
    }
}

/// The type that a unit is for. DWARF 4 has no kind of its own for split ones.
pub(super) fn described_by(
    header: &UnitHeader<Reader>,
) -> Option<(DebugTypeSignature, UnitOffset)> {
    match header.type_() {
        UnitType::Type {
            type_signature,
            type_offset,
        }
        | UnitType::SplitType {
            type_signature,
            type_offset,
        } => Some((type_signature, type_offset)),
        _ => None,
    }
}
