//! A unit's line table.

use std::num::NonZeroU64;

use super::RangeIndex;
use super::file::Unit;

pub(super) struct Lines {
    sequences: Vec<Vec<Row>>,
    index: RangeIndex,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    address: u64,
    pub file: u32,
    /// 0 for code that belongs to no line.
    pub line: u32,
}

impl Lines {
    pub fn of(unit: &Unit) -> Lines {
        let (mut sequences, mut ranges, mut rows) = (Vec::new(), Vec::new(), Vec::<Row>::new());
        if let Some(mut program) = unit.raw.line_program.clone().map(|program| program.rows()) {
            while let Ok(Some((_, row))) = program.next_row() {
                if !row.end_sequence() {
                    let line = row.line().map_or(0, NonZeroU64::get) as u32;
                    rows.push(Row { address: row.address(), file: row.file_index() as u32, line });
                } else if let Some(first) = rows.first() {
                    ranges.push((gimli::Range { begin: first.address, end: row.address() }, sequences.len()));
                    sequences.push(std::mem::take(&mut rows));
                }
            }
        }
        Lines { sequences, index: ranges.into_iter().collect() }
    }

    pub fn at(&self, address: u64) -> Option<Row> {
        let rows = &self.sequences[self.index.at(address)?];
        rows[..rows.partition_point(|row| row.address <= address)].last().copied()
    }
}

/// The path of a file in the unit's line table.
pub(super) fn file_path(unit: &Unit, index: u64) -> Option<String> {
    let header = unit.raw.line_program.as_ref()?.header();
    let file = header.file(index).filter(|_| index > 0 || header.version() >= 5)?;
    // Folder 0 is the compilation folder itself.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0).and_then(|folder| unit.text(folder));
    let compiled_in = unit.raw.comp_dir.as_ref().map(|folder| String::from_utf8_lossy(folder).into_owned());
    let parts = [compiled_in, folder, Some(unit.text(file.path_name())?)].into_iter().flatten();
    parts.reduce(|path, part| match part.strip_prefix("./").unwrap_or(&part) {
        _ if part.starts_with('/') || path.is_empty() => part,
        "." => path,
        relative => format!("{}/{relative}", path.trim_end_matches('/')),
    })
}
