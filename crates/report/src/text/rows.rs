//! Which frames of a stack are shown, with recursion and runtime plumbing folded.

use std::collections::BTreeMap;

use names::{clipped, short_name};

use crate::words::stacks::Remark;
use crate::{Cycle, FoundBy, Frame, Role, Thread};

/// The rows kept under the frame to blame, and at the bottom of a long stack.
const KEPT_AT_TOP: usize = 18;
const KEPT_AT_BOTTOM: usize = 6;
const LONGEST_METHOD: usize = 72;

pub(super) enum Row<'a> {
    /// By its index.
    Frame(usize),
    Remark(Remark<'a>),
}

/// With `is_whole`, only recursion is folded, and perhaps the interpreter's own frames.
pub(super) fn rows(
    thread: &Thread,
    blamed: Option<usize>,
    is_whole: bool,
    folds_interpreter: bool,
) -> Vec<Row<'_>> {
    let frames = &thread.frames;
    let end_of = |cycle: &Cycle| cycle.start.saturating_add(cycle.length);
    let cycles: BTreeMap<_, _> = thread
        .cycles
        .iter()
        .rev()
        .map(|it| (end_of(it), it))
        .collect();
    // Python's own frames show their recursion.
    let is_native = |cycle: &Cycle| {
        !frames
            .iter()
            .skip(cycle.start)
            .take(cycle.length)
            .any(Frame::is_python)
    };
    let mut native_cycles = cycles.clone();
    native_cycles.retain(|_, cycle| is_native(cycle));
    let in_native_cycle = |index: usize| {
        let next = native_cycles.range(index + 1..).next();
        next.is_some_and(|(_, cycle)| cycle.start <= index)
    };
    let gap_before = |index| thread.gap.as_ref().filter(|gap| gap.start == index);
    let has_python = frames.iter().any(Frame::is_python);
    let may_fold = (!is_whole || (has_python && folds_interpreter))
        && frames.iter().any(|it| it.role == Role::Program);

    let mut rows = Vec::new();
    let mut start = 0;
    while start < frames.len() {
        if let Some(gap) = gap_before(start) {
            rows.push(Row::Remark(Remark::Gap(gap.count)));
        }
        let role = &frames[start].role;
        let is_plumbing = |&index: &usize| {
            frames[index].role == *role
                && !in_native_cycle(index)
                && (index == start || (gap_before(index).is_none() && !cycles.contains_key(&index)))
        };
        let mut run = 0;
        if may_fold && *role != Role::Program {
            run = (start..frames.len()).take_while(is_plumbing).count();
        }
        match run {
            0 => rows.push(Row::Frame(start)),
            // Between two calls, the interpreter only passes one on to the other.
            _ if *role == Role::Runtime
                && start > 0
                && frames[start - 1].role == Role::Program
                && has_python => {}
            _ => rows.extend(plumbing(frames, start, start + run)),
        }
        start += run.max(1);
        rows.extend(cycles.get(&start).map(|it| Row::Remark(Remark::Cycle(it))));
    }
    if !is_whole {
        shorten(&mut rows, blamed, thread.frame_count);
    }
    if let Some(reason) = &thread.stopped {
        rows.push(Row::Remark(Remark::Stopped(reason)));
    }
    rows
}

/// The rows for a run of frames that are not the program's.
fn plumbing(frames: &[Frame], start: usize, end: usize) -> Vec<Row<'static>> {
    let folded = |count| Row::Remark(Remark::Runtime(count, function(&frames[start])));
    let is_fault = start == 0 || frames[start].found_by == FoundBy::SignalFrame;
    let count = end - start;
    if count == 1 && end < frames.len() {
        vec![Row::Frame(start)]
    } else if frames[start].role == Role::Handler {
        vec![Row::Remark(Remark::Handler(count))]
    } else if end == frames.len() {
        // What starts a thread tells nothing.
        Vec::new()
    } else if is_fault {
        // Above the blamed frame, the function that the program called matters.
        let inner = if count == 2 {
            Row::Frame(start)
        } else {
            folded(count - 1)
        };
        vec![inner, Row::Frame(end - 1)]
    } else {
        vec![folded(count)]
    }
}

fn shorten(rows: &mut Vec<Row>, blamed: Option<usize>, frame_count: u64) {
    let is_blamed = |row: &Row| matches!(row, Row::Frame(index) if Some(*index) == blamed);
    let top = rows.iter().position(is_blamed).unwrap_or(0) + KEPT_AT_TOP;
    let mut bottom = rows.len().saturating_sub(KEPT_AT_BOTTOM);
    // A remark makes no sense without the frames before it.
    while let Some(Row::Remark(_)) = rows.get(bottom) {
        bottom += 1;
    }
    if bottom > top + 1 {
        rows.splice(top..bottom, [Row::Remark(Remark::Shortened(frame_count))]);
    }
}

pub(super) fn function(frame: &Frame) -> String {
    match (&frame.function, frame.address) {
        // The types are what tells one Julia method from another.
        (Some(name), _) if frame.is_julia_method() || frame.is_python() => {
            clipped(name, LONGEST_METHOD)
        }
        (Some(name), _) => short_name(name),
        (None, Some(address)) => address.to_string(),
        (None, None) => "??".into(),
    }
}
