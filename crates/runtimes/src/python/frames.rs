//! A thread's Python frames, each with the native frame that runs it.

use cpu::Memory;
use program::Thread;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::line_at;
use super::{EVALUATOR, Python};

const MOST_FRAMES: usize = 1 << 16;
const LONGEST_TEXT: u64 = 4096;
const LONGEST_TABLE: u64 = 16 << 20;
/// For all the tables that are read, each once for each place in it.
const ROOM_FOR_TABLES: u64 = 1 << 30;
/// From 3.12, a frame with this owner or a later one marks where native code called Python.
const FIRST_NATIVE_OWNER: u64 = 3;

/// A call of a Python function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// The name of its function.
    pub function: Option<String>,
    /// Its source file.
    pub file: Option<String>,
    /// The line that it is at.
    pub line: Option<u32>,
}

/// A recursion has thousands of frames at one place.
#[derive(Default)]
pub(super) struct KnownLines {
    /// By code object and offset.
    found: FxHashMap<(u64, u64), Option<u32>>,
    bytes_read: u64,
}

/// The calls that one native frame of the interpreter runs, innermost first.
#[derive(Default)]
struct Run {
    calls: Vec<Call>,
    /// Something that lies in that native frame.
    mark: Option<u64>,
}

impl Python<'_> {
    /// By the index of their real frame, in order.
    pub fn calls(&self, thread: Thread) -> Vec<(usize, Vec<Call>)> {
        // A thread has a state in each interpreter that it has entered.
        let mut seen = FxHashSet::default();
        let states = self.states_of(thread).map(|it| self.runs(it, &mut seen));
        let mut placed = match self.layout.minor {
            // Nothing marks their frames, but an interpreter is entered from the one that made it.
            ..=10 => place(thread, states.flatten().collect()),
            _ => states.flat_map(|runs| place(thread, runs)).collect(),
        };
        placed.sort_by_key(|(real, _)| *real);
        placed
    }

    /// `seen` has the thread's frames so far, so that the limit is for all its states together.
    fn runs(&self, state: u64, seen: &mut FxHashSet<u64>) -> Vec<Run> {
        let layout = &self.layout;
        let mut c_frame = self.word(state, layout.frame);
        let mut frame = match layout.c_frame {
            Some(offset) => c_frame.and_then(|it| self.word(it, offset)),
            None => c_frame,
        };
        let (mut runs, mut run) = (Vec::new(), Run::default());
        while let Some(address) =
            frame.filter(|&it| it != 0 && seen.len() < MOST_FRAMES && seen.insert(it))
        {
            let flag = self.space.integer(address.wrapping_add(layout.owner), 1);
            let is_mark = layout.minor >= 12 && flag >= Some(FIRST_NATIVE_OWNER);
            if is_mark {
                run.mark = Some(address);
            } else {
                run.calls.extend(self.call(address));
            }
            // In 3.11 that byte says whether native code called this very frame.
            if layout.minor == 11 && flag == Some(1) {
                run.mark = c_frame;
                c_frame = c_frame.and_then(|it| self.word(it, 16));
            }
            if run.mark.is_some() || layout.minor < 11 {
                runs.push(std::mem::take(&mut run));
            }
            frame = self.word(address, layout.previous);
        }
        runs
    }

    fn call(&self, frame: u64) -> Option<Call> {
        let layout = &self.layout;
        // From 3.14, a reference has flags in its low bits.
        let code = self.word(frame, layout.code)? & !3;
        if self.word(code, layout.ty)? != self.code_type {
            return None;
        }
        Some(Call {
            function: self.text(self.word(code, layout.name)?),
            file: self.text(self.word(code, layout.file)?),
            line: self.line(frame, code),
        })
    }

    fn line(&self, frame: u64, code: u64) -> Option<u32> {
        let layout = &self.layout;
        let number = |object: u64, offset: u64| {
            Some(self.space.integer(object.wrapping_add(offset), 4)? as i32)
        };
        let offset = match layout.minor {
            ..=9 => number(frame, layout.instruction)?.into(),
            10 => 2 * i64::from(number(frame, layout.instruction)?),
            _ => {
                let start = match layout.copies {
                    Some((index, copies)) => {
                        let index = u64::try_from(number(frame, index)?).ok()?;
                        self.word(self.word(code, copies)?, 8 + 8 * index)?
                    }
                    None => code.wrapping_add(layout.instructions),
                };
                self.word(frame, layout.instruction)?.wrapping_sub(start) as i64
            }
        };
        let first = number(code, layout.first_line)?;
        let Ok(offset) = u64::try_from(offset) else {
            // It has not started yet.
            return u32::try_from(first).ok();
        };
        let KnownLines { found, bytes_read } = &mut *self.lines.borrow_mut();
        *found.entry((code, offset)).or_insert_with(|| {
            let table = self.word(code, layout.lines)?;
            let size = self.word(table, layout.size)?;
            if size > LONGEST_TABLE.min(ROOM_FOR_TABLES - *bytes_read) {
                log::debug!(target: "name", "the line table at {table:#x} is past a limit");
                return None;
            }
            *bytes_read += size;
            let bytes = self
                .space
                .bytes(table.wrapping_add(layout.bytes), size as usize)?;
            line_at(layout.minor, &bytes, first.into(), offset)
        })
    }

    /// A compact `str`, as every name is. It has 1, 2 or 4 bytes for each character.
    fn text(&self, text: u64) -> Option<String> {
        let layout = &self.layout;
        let length = self
            .word(text, layout.size)
            .filter(|&it| it <= LONGEST_TEXT)?;
        let interned_bits = if layout.is_free_threaded && layout.minor >= 14 {
            8
        } else {
            2
        };
        let state = self.space.integer(text.wrapping_add(layout.state), 4)? >> interned_bits;
        let (width, is_compact, is_ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        // Other text has room for its UTF-8 form first, and up to 3.11 for its wide one.
        let header = match (is_ascii, layout.minor) {
            (true, _) => layout.ascii,
            (_, ..=11) => layout.ascii + 24,
            _ => layout.ascii + 16,
        };
        let bytes = self
            .space
            .bytes(text.wrapping_add(header), (length * width) as usize)?;
        let character = |bytes| {
            char::from_u32(cpu::little_endian(bytes) as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(width as usize).map(character).collect())
    }
}

/// The part of the evaluator that a thread is in may have no name, so a mark counts for more.
fn place(thread: Thread, runs: Vec<Run>) -> Vec<(usize, Vec<Call>)> {
    let reals = 0..thread.stack().frames.len();
    if runs.iter().any(|it| it.mark.is_some()) {
        let (mut placed, mut next) = (Vec::new(), 0);
        for run in runs.into_iter().filter(|it| !it.calls.is_empty()) {
            let holds = |&real: &usize| {
                let extent = thread.real_frame(real).and_then(|it| it.extent());
                extent
                    .zip(run.mark)
                    .is_some_and(|(extent, mark)| extent.contains(&mark))
            };
            // Where the native stack ends early, the rest go after it.
            next = (next..reals.end).find(holds).unwrap_or(reals.end);
            placed.push((next, run.calls));
        }
        return placed;
    }
    let is_evaluator = |&real: &usize| {
        thread
            .real_frame(real)
            .is_some_and(|it| it.function().path() == EVALUATOR)
    };
    let evaluators = Vec::from_iter(reals.clone().filter(is_evaluator));
    // The innermost may not have linked its frame yet, or may be in a part without a name.
    let is_whole = thread.stack().end == unwind::End::Complete;
    let surplus = if is_whole {
        evaluators.len() as isize - runs.len() as isize
    } else {
        0
    };
    let real = |index: usize| match index.checked_add_signed(surplus) {
        Some(index) => evaluators.get(index).copied().unwrap_or(reals.end),
        None => evaluators.first().copied().unwrap_or(reals.end),
    };
    runs.into_iter()
        .enumerate()
        .map(|(index, run)| (real(index), run.calls))
        .collect()
}
