//! A unit's line table, run only as far as the addresses that are asked about.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};

use gimli::{IncompleteLineProgram, LineProgramHeader, LineRows};

use super::file::LINE;
use super::unit::Unit;
use crate::{Reader, lock};

pub(super) struct Lines {
    unit: Arc<Unit>,
    header: LineProgramHeader<Reader>,
    lowest: u64,
    progress: Mutex<Progress>,
}

struct Progress {
    program: LineRows<Reader, IncompleteLineProgram<Reader>>,
    /// By where each ends. Of several for one piece of code, the linker kept the first.
    sequences: BTreeMap<u64, Vec<LineRow>>,
    /// The rows so far of the next one.
    unfinished: Vec<LineRow>,
}

#[derive(Clone, Copy)]
pub(super) struct LineRow {
    address: u64,
    pub file: u32,
    /// 0 for code that belongs to no line.
    pub line: u32,
}

/// The last of `rows` that starts at or before `address`.
fn row_in(rows: &[LineRow], address: u64) -> Option<LineRow> {
    let after = rows.partition_point(|row| row.address <= address);
    rows[..after].last().copied()
}

impl Progress {
    fn finished_row(&self, address: u64) -> Option<LineRow> {
        let (_, rows) = self.sequences.range(address.checked_add(1)?..).next()?;
        row_in(rows, address)
    }

    /// Runs to the end of a sequence, or until the rows so far are enough.
    fn run(&mut self, are_enough: impl Fn(&[LineRow]) -> bool) -> gimli::Result<Pause> {
        while !are_enough(&self.unfinished) {
            let Some((_, row)) = self.program.next_row()? else {
                return Ok(Pause::NoMore);
            };
            if row.end_sequence() {
                let rows = self.unfinished.clone();
                self.unfinished.clear();
                return Ok(Pause::Sequence(rows, row.address()));
            }
            self.unfinished.push(LineRow {
                address: row.address(),
                file: row.file_index() as u32,
                line: row.line().map_or(0, NonZeroU64::get) as u32,
            });
        }
        Ok(Pause::Enough)
    }
}

enum Pause {
    /// Its rows, and the address where it ends.
    Sequence(Vec<LineRow>, u64),
    Enough,
    NoMore,
}

impl Lines {
    pub fn of(unit: &Arc<Unit>) -> Option<Lines> {
        let file = unit.file.upgrade()?;
        let program = file.line_program(unit)?;
        Some(Lines {
            unit: unit.clone(),
            header: program.header().clone(),
            lowest: file.lowest_address(),
            progress: Mutex::new(Progress {
                program: program.rows(),
                sequences: BTreeMap::new(),
                unfinished: Vec::new(),
            }),
        })
    }

    pub fn at(&self, address: u64) -> Option<LineRow> {
        let mut progress = lock(&self.progress);
        // Most of a unit may be one sequence.
        let surround = |rows: &[LineRow]| match rows {
            [first, .., last] => {
                last.address > address && (self.lowest..=address).contains(&first.address)
            }
            _ => false,
        };
        loop {
            if let Some(row) = progress.finished_row(address) {
                return Some(row);
            }
            match self.unit.damage.check(LINE, progress.run(surround))? {
                Pause::Sequence(rows, end) => {
                    if rows
                        .first()
                        .is_some_and(|it| (self.lowest..end).contains(&it.address))
                    {
                        progress.sequences.entry(end).or_insert(rows);
                    }
                }
                Pause::Enough => return row_in(&progress.unfinished, address),
                Pause::NoMore => return None,
            }
        }
    }

    /// The row for `address` of the function that is declared at this place. Folded functions each
    /// keep a sequence for the same code, which starts at or soon after their declaration.
    pub fn of_function(&self, address: u64, file: &str, line: u64) -> Option<LineRow> {
        let mut progress = Lines::of(&self.unit)?.progress.into_inner().ok()?;
        let mut own: Option<Vec<LineRow>> = None;
        while let Pause::Sequence(rows, end) =
            self.unit.damage.check(LINE, progress.run(|_| false))?
        {
            if let Some(first) = rows.first()
                && (first.address..end).contains(&address)
                && first.address >= self.lowest
                && u64::from(first.line) >= line
                && own.as_ref().is_none_or(|own| first.line < own[0].line)
                && self.file_path(first.file.into()).as_deref() == Some(file)
            {
                own = Some(rows);
            }
        }
        row_in(&own?, address)
    }

    pub fn file_path(&self, index: u64) -> Option<String> {
        let compiled_in = self.unit.raw.comp_dir.as_deref();
        let compiled_in = compiled_in.map(|folder| String::from_utf8_lossy(folder).into_owned());
        file_path(&self.header, index, compiled_in, |value| {
            self.unit.text(value)
        })
    }
}

pub(super) fn file_path(
    header: &LineProgramHeader<Reader>,
    index: u64,
    compiled_in: Option<String>,
    text: impl Fn(gimli::AttributeValue<Reader>) -> Option<String>,
) -> Option<String> {
    let file = header.file(index)?;
    let mut path = compiled_in.unwrap_or_default();
    // Folder 0 is the compilation folder itself.
    if file.directory_index() != 0
        && let Some(folder) = file.directory(header).and_then(&text)
    {
        path = joined(path, folder);
    }
    Some(joined(path, text(file.path_name())?))
}

fn joined(folder: String, part: String) -> String {
    if part.starts_with('/') || folder.is_empty() {
        return part;
    }
    match part.strip_prefix("./").unwrap_or(&part) {
        "." => folder,
        relative => format!("{}/{relative}", folder.trim_end_matches('/')),
    }
}
