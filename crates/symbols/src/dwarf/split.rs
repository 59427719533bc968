//! Units that `-gsplit-dwarf` left in `.dwo` files, and `.dwp` packages of those.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use dump::path_from_bytes;
use gimli::{Dwarf, DwarfPackage, DwoId, SectionId, UnitHeader};

use super::split_types::{Source, SplitTypes, described_by};
use super::unit::Unit;
use crate::damage::DamageLog;
use crate::file::ObjectFile;
use crate::limits::most_inflated;
use crate::search::{Finder, Inquiry};
use crate::{ReadError, Reader, lock, reader};

const INFO: &str = ".debug_info.dwo";
const TYPES: &str = ".debug_types.dwo";

pub(super) struct SplitFiles {
    /// The binary and its debug file. A package lies beside one of them.
    owners: Vec<PathBuf>,
    finder: Finder,
    packages: OnceLock<Vec<Package>>,
    /// Owned here, because they hold units that refer back to them.
    types: Mutex<Vec<Arc<SplitTypes>>>,
}

struct Package {
    index: Arc<DwarfPackage<Reader>>,
    damage: DamageLog,
}

impl SplitFiles {
    pub fn new(owners: Vec<PathBuf>, finder: Finder) -> SplitFiles {
        SplitFiles {
            owners,
            finder,
            packages: OnceLock::new(),
            types: Mutex::default(),
        }
    }

    /// The full unit for a skeleton. Only one with the skeleton's id is taken.
    pub fn unit_for(&self, skeleton: &Unit) -> Option<Arc<Unit>> {
        let id = skeleton.raw.dwo_id?;
        let packages = self.packages.get_or_init(|| {
            let owners = self.owners.iter();
            owners
                .filter_map(|it| self.package_of(it, &skeleton.damage))
                .collect()
        });
        let packaged = packages
            .iter()
            .find_map(|it| self.packaged_unit(it, id, skeleton));
        packaged.or_else(|| self.loose_unit(id, skeleton))
    }

    fn package_of(&self, owner: &Path, damage: &DamageLog) -> Option<Package> {
        let name = Path::new(owner.file_name()?).with_added_extension("dwp");
        let mut inquiry = Inquiry::new("package of split DWARF", Some(owner));
        inquiry.expect(&name);
        for path in self.finder.beside(Some(owner), &name) {
            for file in inquiry.open(&path) {
                let index = DwarfPackage::load(split_sections(&file), reader(Default::default()));
                if let Some(index) = file.damage.check(".debug_cu_index", index) {
                    inquiry.take(&path);
                    damage.include(&file.damage);
                    return Some(Package {
                        index: Arc::new(index),
                        damage: file.damage,
                    });
                }
                inquiry.reject(&path, "its index cannot be read");
                inquiry.suspect(&file);
            }
        }
        inquiry.give_up(damage);
        None
    }

    fn loose_unit(&self, id: DwoId, skeleton: &Unit) -> Option<Arc<Unit>> {
        let recorded = dwo_path(skeleton)?;
        let owner = self.owners.first().map(PathBuf::as_path);
        let mut inquiry = Inquiry::new("split DWARF", owner);
        // With `-gmodules`, a skeleton may name a precompiled module, which has another format.
        if recorded.extension() == Some("dwo".as_ref()) {
            inquiry.expect(recorded.file_name()?);
        }
        for path in self.finder.beside(owner, &recorded) {
            for file in inquiry.open(&path) {
                let Ok(mut dwarf) = Dwarf::load(split_sections(&file)) else {
                    continue;
                };
                dwarf.make_dwo(&skeleton.dwarf);
                let headers = loose_headers(&file);
                if let Some(raw) = unit_with_id(&dwarf, headers.iter().cloned(), id, &file.damage) {
                    inquiry.take(&path);
                    skeleton.damage.include(&file.damage);
                    let types = Source::Loose(headers);
                    return Some(self.adopt(dwarf, raw, types, skeleton, &file.damage));
                }
                inquiry.reject(&path, format_args!("it has no readable unit {:#x}", id.0));
                inquiry.suspect(&file);
            }
        }
        inquiry.give_up(&skeleton.damage);
        None
    }

    fn packaged_unit(&self, package: &Package, id: DwoId, skeleton: &Unit) -> Option<Arc<Unit>> {
        let Package { index, damage } = package;
        let found = index.find_cu(id, &skeleton.dwarf);
        let Some(dwarf) = damage.check(".debug_cu_index", found)? else {
            log::debug!(target: "file", "{}: it has no unit {:#x}", damage.file(), id.0);
            return None;
        };
        let headers = dwarf.units().map_while(|header| damage.check(INFO, header));
        let raw = unit_with_id(&dwarf, headers, id, damage)?;
        Some(self.adopt(dwarf, raw, Source::Package(index.clone()), skeleton, damage))
    }

    fn adopt(
        &self,
        dwarf: Dwarf<Reader>,
        mut raw: gimli::Unit<Reader>,
        types: Source,
        skeleton: &Unit,
        damage: &DamageLog,
    ) -> Arc<Unit> {
        raw.copy_relocated_attributes(&skeleton.raw);
        let types = SplitTypes::new(types, &dwarf, damage);
        lock(&self.types).push(types.clone());
        Unit::split(dwarf, raw, &types, damage)
    }
}

fn split_sections(file: &ObjectFile) -> impl FnMut(SectionId) -> gimli::Result<Reader> {
    |id| {
        let section = id.dwo_name().and_then(|name| file.section(name));
        Ok(reader(section.map(|it| it.all()).unwrap_or_default()))
    }
}

/// gcc gives each type unit a section of its own, and they all have one name.
fn loose_headers(file: &ObjectFile) -> Vec<UnitHeader<Reader>> {
    let mut headers = Vec::new();
    // Any number of sections could name the same bytes.
    let mut room = most_inflated(file.bytes.len());
    for section in &file.sections {
        let name = &*section.name;
        if ![INFO, TYPES].contains(&name) {
            continue;
        }
        let Some(left) = room.checked_sub(section.size) else {
            file.damage.record(name, ReadError::PastLimit(room));
            break;
        };
        room = left;
        let contents = reader(section.all());
        let check = |header| file.damage.check(name, header);
        if name == INFO {
            headers.extend(gimli::DebugInfo::from(contents).units().map_while(check));
        } else {
            headers.extend(gimli::DebugTypes::from(contents).units().map_while(check));
        }
    }
    headers
}

fn unit_with_id(
    dwarf: &Dwarf<Reader>,
    headers: impl Iterator<Item = UnitHeader<Reader>>,
    id: DwoId,
    damage: &DamageLog,
) -> Option<gimli::Unit<Reader>> {
    headers
        .filter(|header| described_by(header).is_none())
        .filter_map(|header| {
            damage.check(".debug_abbrev.dwo", dwarf.abbreviations(&header))?;
            damage.check(INFO, dwarf.unit(header))
        })
        .find(|unit| unit.dwo_id == Some(id))
}

fn dwo_path(skeleton: &Unit) -> Option<PathBuf> {
    let name = skeleton.string(skeleton.dwo_name()?)?;
    let compiled_in = skeleton.raw.comp_dir.as_deref().unwrap_or_default();
    Some(path_from_bytes(compiled_in).join(path_from_bytes(&name)))
}
