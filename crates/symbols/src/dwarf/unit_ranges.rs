//! Where each unit's code is, in a file whose `.debug_aranges` does not say.

use dump::Bytes;
use gimli::{EndianSlice, LittleEndian, UnitHeader};

use super::file::{DwarfFile, INFO};
use super::gdb_index;
use super::root::Root;
use crate::reader;

impl DwarfFile {
    /// Where the code of each wanted unit is.
    pub fn unit_ranges(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<(gimli::Range, usize)> {
        let sections = self
            .object
            .section(".gdb_index")
            .zip(self.object.section(INFO));
        match sections.and_then(|(index, info)| gdb_index::unit_ranges(index, info.size)) {
            Some(mut ranges) => {
                ranges.retain(|(_, unit)| is_wanted(*unit));
                ranges
            }
            None => self.ranges_of_roots(is_wanted),
        }
    }

    /// There may be tens of thousands, so this reads plain slices.
    fn ranges_of_roots(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<(gimli::Range, usize)> {
        const READ_AT_ONCE: usize = 4 << 20;
        let damage = self.damage();
        let size = self.object.section(INFO).map_or(0, |it| it.size);
        #[expect(deprecated, reason = "the only way to copy a Dwarf")]
        let dwarf = self
            .shared()
            .borrow(|section| EndianSlice::new(section, LittleEndian));
        let mut ranges = Vec::new();
        let mut last_table = None;
        // What is at hand of the section, and where that starts. Unless it is compressed, that is all.
        let (mut window, mut start) = (reader(Bytes::default()), 0);
        let (mut next, mut released) = (0, 0);
        while (next as u64) < size {
            let offset = next;
            if offset - released > READ_AT_ONCE {
                released = offset;
                for name in [INFO, ".debug_ranges", ".debug_rnglists"] {
                    self.object.section(name).inspect(|it| it.release());
                }
            }
            if header_in(&window, offset - start).is_err() {
                if !is_wanted(offset) {
                    next = self.next_unit(offset).unwrap_or(usize::MAX);
                    continue;
                }
                let Some(table) = damage.check(INFO, self.table(INFO, offset)) else {
                    break;
                };
                (window, start) = (table, offset);
            }
            let Some(header) = damage.check(INFO, header_in(&window, offset - start)) else {
                break;
            };
            next += header.length_including_self();
            if !is_wanted(offset) {
                continue;
            }
            let table = header.debug_abbrev_offset();
            last_table.take_if(|(known, _)| *known != table);
            let (_, abbreviations) =
                last_table.get_or_insert_with(|| (table, self.abbreviations(table)));
            let Some(abbreviations) = abbreviations.clone() else {
                continue;
            };
            match Root::parse(&dwarf, header, abbreviations) {
                Ok(Some(root)) => {
                    let section = root.range_section();
                    let read = root.each_range(&dwarf, |range| ranges.push((range, offset)));
                    damage.check(section, read);
                }
                Ok(None) => {}
                Err(error) => damage.record(INFO, error),
            }
        }
        ranges
    }
}

fn header_in(
    bytes: &[u8],
    offset: usize,
) -> gimli::Result<UnitHeader<EndianSlice<'_, LittleEndian>>> {
    gimli::DebugInfo::new(bytes, LittleEndian).header_from_offset(gimli::DebugInfoOffset(offset))
}
