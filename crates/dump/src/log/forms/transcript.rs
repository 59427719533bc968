//! What the transcripts of GDB and LLDB share: numbered frames in any order, a marked instruction,
//! and registers.

use std::collections::{BTreeMap, HashMap};

use cpu::Quoted;

use crate::log::crash::LoggedCrash;
use crate::log::patterns::{hex, pattern, text};
use crate::log::stack::{MOST_LINES, PrintedFrame, PrintedStack};
use crate::{Signal, Stop};

/// One of these is on the stack of a thread that runs Julia's code or its collector. Each may start with an `i`.
const JULIAS_OWN: [&str; 9] = [
    "jl_apply",
    "jl_apply_generic",
    "jl_invoke",
    "jl_toplevel_eval",
    "jl_toplevel_eval_in",
    "jl_gc_collect",
    "jl_gc_pool_alloc",
    "jl_gc_small_alloc",
    "jl_task_get_next",
];

/// A transcript is taken to have ended after this many lines with nothing of ours.
pub(super) const MOST_STRAY_LINES: usize = 500;

pattern!(
    MARKED = r"^(?:->|=>)\s+0x(?<address>[0-9a-f]+)(?:\s+<.*?>)?:\s+(?:[0-9a-f]{2} )*\s*(?<text>[a-z].*)"
);
pattern!(REGISTER = r"^(?<name>[a-z][a-z0-9]{1,2})(?: = |\s{2,}|\t)0x(?<value>[0-9a-f]+)\b");

#[derive(Default)]
pub(super) struct Transcript {
    /// By the debugger's number, each with its frames by theirs.
    threads: BTreeMap<u64, (PrintedStack, BTreeMap<usize, PrintedFrame>)>,
    frames: usize,
    /// The first instruction that the debugger marked.
    marked: Option<(u64, Quoted)>,
    registers: HashMap<String, u64>,
    /// Whether a frame other than the innermost has been selected, so that marks and registers are
    /// not the fault's.
    pub has_moved: bool,
    pub address: Option<u64>,
}

impl Transcript {
    /// Whether it has so many threads that the dump will be refused.
    pub fn is_overfull(&self) -> bool {
        self.threads.len() > crate::limits::THREADS.most
    }

    pub fn thread(&mut self, number: u64) -> &mut PrintedStack {
        &mut self.entry(number).0
    }

    fn entry(&mut self, id: u64) -> &mut (PrintedStack, BTreeMap<usize, PrintedFrame>) {
        let stack = PrintedStack {
            id,
            ..PrintedStack::default()
        };
        self.threads.entry(id).or_insert((stack, BTreeMap::new()))
    }

    pub fn add_frame(&mut self, thread: u64, number: usize, mut printed: PrintedFrame) {
        if self.frames >= MOST_LINES {
            return;
        }
        // glibc's debug information has the names that it calls its own functions by.
        if let Some(name) = &mut printed.label.function {
            *name = name.trim_start_matches("__GI_").into();
        }
        self.entry(thread).1.insert(number, printed);
        self.frames += 1;
    }

    pub fn frame_mut(&mut self, thread: u64, number: usize) -> Option<&mut PrintedFrame> {
        self.threads.get_mut(&thread)?.1.get_mut(&number)
    }

    /// Takes a marked instruction or a register's value, and says whether the line was one.
    pub fn add_state(&mut self, line: &str) -> bool {
        if self.has_moved {
            return false;
        }
        if let Some(marked) = MARKED.captures(line) {
            if self.marked.is_none() {
                let instruction = text(&marked, "text").and_then(Quoted::parse);
                self.marked = hex(&marked, "address").zip(instruction);
            }
            return true;
        }
        let Some(register) = REGISTER.captures(line) else {
            return false;
        };
        if let (Some(name), Some(value)) = (text(&register, "name"), hex(&register, "value")) {
            self.registers.insert(name.into(), value);
        }
        true
    }

    /// The address that an instruction touches, if the register that it uses was printed.
    fn accessed_by(&self, instruction: &Quoted) -> Option<u64> {
        let access = instruction.access?;
        let base = self
            .registers
            .get(instruction.cpu.register_name(access.base?))?;
        base.checked_add_signed(access.offset?)
    }

    pub fn into_crash(mut self, crashed: u64, mut stop: Stop) -> LoggedCrash {
        self.thread(crashed);
        let pc = self.frame_mut(crashed, 0).and_then(|top| top.address);
        let instruction = self
            .marked
            .take()
            .filter(|(address, _)| pc.is_none_or(|pc| pc == *address));
        if let Some(((address, _), top)) = instruction.as_ref().zip(self.frame_mut(crashed, 0)) {
            top.address = Some(*address);
        }
        let computed = instruction.as_ref().and_then(|it| self.accessed_by(&it.1));
        if matches!(stop.signal, Signal::Segmentation | Signal::Bus) {
            let printed = stop.address.or(self.address);
            // The kernel gives 0 for a wild pointer too.
            stop.address = printed.filter(|&it| it != 0).or(computed).or(printed);
        }
        let mut crash = LoggedCrash::new(stop);
        crash.is_zero_exact = computed.is_some();
        crash.cpu = instruction.as_ref().map(|(_, quoted)| quoted.cpu);
        crash.log.instruction = instruction;
        let first = self.threads.remove(&crashed);
        crash.threads = first
            .into_iter()
            .chain(self.threads.into_values())
            .map(in_order)
            .collect();
        let is_julias =
            |name: &String| JULIAS_OWN.contains(&name.strip_prefix('i').unwrap_or(name));
        crash.log.is_julia = crash.threads[0]
            .frames
            .iter()
            .flat_map(|printed| &printed.label.function)
            .any(is_julias);
        crash
    }
}

fn in_order((stack, frames): (PrintedStack, BTreeMap<usize, PrintedFrame>)) -> PrintedStack {
    let mut next = 0;
    let numbered = |(number, printed): (usize, PrintedFrame)| PrintedFrame {
        follows_cut: std::mem::replace(&mut next, number.saturating_add(1)) != number,
        ..printed
    };
    let frames: Vec<_> = frames.into_iter().map(numbered).collect();
    // Without a backtrace, a debugger shows just the innermost frame. And no thread starts in the
    // middle of a recursion.
    let outermost = frames.last().map(|printed| &printed.label);
    let is_recursing = frames
        .iter()
        .filter(|printed| printed.label.function.is_some() && Some(&printed.label) == outermost)
        .count()
        > 2;
    PrintedStack {
        is_cut: stack.is_cut || frames.len() < 2 || is_recursing,
        frames,
        ..stack
    }
}
