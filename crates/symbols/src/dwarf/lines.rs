//! A unit's line table.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::RangeIndex;
use super::file::Unit;
use crate::Reader;

pub(super) struct Lines {
    unit: Arc<Unit>,
    header: gimli::LineProgramHeader<Reader>,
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
    pub fn of(unit: &Arc<Unit>) -> Option<Lines> {
        let mut program = unit.file.upgrade()?.line_program(unit)?.rows();
        let (mut sequences, mut ranges, mut rows) = (Vec::new(), Vec::new(), Vec::<Row>::new());
        while let Ok(Some((_, row))) = program.next_row() {
            if !row.end_sequence() {
                let line = row.line().map_or(0, NonZeroU64::get) as u32;
                rows.push(Row { address: row.address(), file: row.file_index() as u32, line });
            } else if let Some(first) = rows.first() {
                ranges.push((gimli::Range { begin: first.address, end: row.address() }, sequences.len()));
                sequences.push(std::mem::take(&mut rows));
            }
        }
        Some(Lines {
            unit: unit.clone(),
            header: program.header().clone(),
            sequences,
            index: RangeIndex::new(ranges, unit.file.upgrade().as_deref()),
        })
    }

    pub fn at(&self, address: u64) -> Option<Row> {
        let rows = &self.sequences[self.index.at(address)?];
        rows[..rows.partition_point(|row| row.address <= address)].last().copied()
    }

    pub fn file_path(&self, index: u64) -> Option<String> {
        let Lines { unit, header, .. } = self;
        let file = header.file(index)?;
        // Folder 0 is the compilation folder itself.
        let folder =
            file.directory(header).filter(|_| file.directory_index() != 0).and_then(|folder| unit.text(folder));
        let compiled_in = unit.raw.comp_dir.as_ref().map(|folder| String::from_utf8_lossy(folder).into_owned());
        let parts = [compiled_in, folder, Some(unit.text(file.path_name())?)].into_iter().flatten();
        parts.reduce(|path, part| match part.strip_prefix("./").unwrap_or(&part) {
            _ if part.starts_with('/') || path.is_empty() => part,
            "." => path,
            relative => format!("{}/{relative}", path.trim_end_matches('/')),
        })
    }
}
