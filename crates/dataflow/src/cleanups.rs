//! What a frame would destroy if an exception came through it. That is exactly what it owns: debug
//! information also lists a variable that has been moved or dropped.

use std::ops::Range;

use cpu::{Direction, Effect, Flow, Instruction, Memory, Registers};
use symbols::{AddressSpace, Exceptions};

const MOST_INSTRUCTIONS: usize = 2048;
const DEEPEST: usize = 8;
/// How far below the frame the stack counts as unknown.
const STALE: u64 = 16 << 10;
/// How long the cleanup of one variable is.
const LONGEST_DETOUR: usize = 32;

/// What happens on the way from a landing pad.
pub enum Cleanup {
    /// A call.
    Call {
        /// The function that is called.
        function: u64,
        /// Its first argument, if that is known.
        argument: Option<u64>,
    },
    /// A known value is written to a known place, as by a destructor that was inlined.
    #[expect(missing_docs, reason = "as in an effect")]
    Store { address: u64, size: u32, value: u64 },
}

/// In order, for the frame that has these registers and is at the call `site`. The list ends early
/// where the way is uncertain. It goes on inside each function that it `enters`.
pub fn cleanups(
    space: &AddressSpace,
    site: u64,
    registers: &Registers,
    enters: &dyn Fn(u64) -> bool,
) -> Vec<Cleanup> {
    let pad = Exceptions::new(space).landing_pad(site);
    let sp = registers.get(space.cpu.sp).unwrap_or(0);
    let memory = Rehearsed {
        space,
        stale: sp.saturating_sub(STALE)..sp,
        stores: Vec::new(),
    };
    let mut rehearsal = Rehearsal {
        memory,
        enters,
        cleanups: Vec::new(),
        budget: MOST_INSTRUCTIONS,
    };
    rehearsal.run(pad, preserved(space, registers), 0);
    rehearsal.cleanups
}

struct Rehearsal<'a> {
    memory: Rehearsed<'a>,
    enters: &'a dyn Fn(u64) -> bool,
    cleanups: Vec<Cleanup>,
    budget: usize,
}

/// The dump's memory after the stores so far.
struct Rehearsed<'a> {
    space: &'a AddressSpace<'a>,
    /// The frames that the exception would have ended.
    stale: Range<u64>,
    stores: Vec<(Range<u64>, Option<u64>)>,
}

impl Memory for Rehearsed<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let end = address.saturating_add(buffer.len() as u64);
        match self
            .stores
            .iter()
            .rfind(|(at, _)| at.start < end && address < at.end)
        {
            Some((at, Some(value))) if end <= at.end => {
                (at.start, &value.to_le_bytes()[..]).read(address, buffer)
            }
            None if !self.stale.contains(&address) => self.space.read(address, buffer),
            _ => 0,
        }
    }
}

impl Rehearsal<'_> {
    fn run(&mut self, mut next: Option<u64>, mut registers: Registers, depth: usize) {
        let space = self.memory.space;
        let mut flag = None;
        while self.budget > 0
            && let Some(instruction) = next.and_then(|it| space.cpu.instruction(space, it))
        {
            self.budget -= 1;
            let value = |expr: &cpu::Expr| expr.evaluate(&registers, &self.memory);
            let mut reads = instruction
                .accesses
                .iter()
                .filter(|it| it.direction == Direction::Read);
            if let Some(byte) = reads.find(|it| it.size == 1) {
                flag = value(&byte.address).and_then(|it| self.memory.integer(it, 1));
            }
            next = match &instruction.flow {
                Flow::Next => Some(instruction.end()),
                Flow::Jump(target) => value(target),
                Flow::Branch(condition, target) => match value(condition) {
                    Some(0) => Some(instruction.end()),
                    Some(_) => Some(*target),
                    None => flag
                        .take()
                        .and_then(|it| by_flag(space, &instruction, *target, it != 0)),
                },
                Flow::Call(target) => {
                    let function = value(target).map(|it| space.through_stub(it).0);
                    let Some(function) = function.filter(|&it| !resumes(space, it)) else {
                        return;
                    };
                    self.call(function, &registers, depth);
                    (next, registers, flag) =
                        (Some(instruction.end()), preserved(space, &registers), None);
                    continue;
                }
                Flow::Return(_) | Flow::Trap => None,
            };
            registers = self.after(&instruction, &registers);
        }
    }

    fn call(&mut self, function: u64, registers: &Registers, depth: usize) {
        let cpu = self.memory.space.cpu;
        let argument = registers.get(cpu.arguments[0]);
        self.cleanups.push(Cleanup::Call { function, argument });
        if depth < DEEPEST && (self.enters)(function) {
            let mut inside = registers.clone();
            inside.set(
                cpu.sp,
                registers
                    .get(cpu.sp)
                    .map(|it| it.wrapping_sub(cpu.pushed_by_call())),
            );
            self.run(Some(function), inside, depth + 1);
        }
        // A callee leaves anything below the stack pointer.
        let sp = registers.get(cpu.sp).unwrap_or(self.memory.stale.end);
        let dead = self.memory.stale.start..sp;
        self.memory
            .stores
            .retain(|(at, _)| !dead.contains(&at.start));
    }

    fn after(&mut self, instruction: &Instruction, before: &Registers) -> Registers {
        let (mut registers, mut stores) = (before.clone(), Vec::new());
        for effect in instruction.effects.iter().rev() {
            let evaluate = |expr: &cpu::Expr| expr.evaluate(before, &self.memory);
            match effect {
                Effect::Set(register, value) => registers.set(*register, evaluate(value)),
                Effect::Store {
                    address,
                    size,
                    value,
                } => stores.extend(evaluate(address).map(|it| (it, *size, evaluate(value)))),
            }
        }
        for (address, size, value) in stores {
            self.cleanups.extend(value.map(|value| Cleanup::Store {
                address,
                size,
                value,
            }));
            self.memory.stores.push((
                address..address.saturating_add(size.into()),
                value.filter(|_| size <= 8),
            ));
        }
        registers
    }
}

fn preserved(space: &AddressSpace, registers: &Registers) -> Registers {
    let mut kept = Registers::default();
    for register in space.cpu.callee_saved.iter().chain([space.cpu.sp]) {
        kept.set(register, registers.get(register));
    }
    kept
}

/// It never returns, and an unbound stub for it has no name.
fn resumes(space: &AddressSpace, function: u64) -> bool {
    space
        .symbol_at(function)
        .is_none_or(|it| it.name.starts_with("_Unwind_Resume"))
}

/// A variable that may have been moved has a flag, which says whether to take a detour to drop it.
fn by_flag(space: &AddressSpace, branch: &Instruction, target: u64, is_set: bool) -> Option<u64> {
    let way = |start: u64| {
        let step = |&address: &u64| {
            let instruction = space.cpu.instruction(space, address)?;
            match instruction.flow {
                Flow::Next | Flow::Call(_) => Some(instruction.end()),
                Flow::Jump(cpu::Expr::Constant(target)) => Some(target),
                _ => None,
            }
        };
        Vec::from_iter(std::iter::successors(Some(start), step).take(LONGEST_DETOUR))
    };
    let ways = [way(target), way(branch.end())];
    let meeting = ways[0].iter().find(|it| ways[1].contains(it))?;
    let calls_first = |way: &Vec<u64>| {
        let own = way.iter().take_while(|it| *it != meeting);
        let mut instructions = own.filter_map(|&it| space.cpu.instruction(space, it));
        instructions.any(|it| matches!(it.flow, Flow::Call(_)))
    };
    match ways.each_ref().map(calls_first) {
        [true, false] => Some(if is_set { target } else { branch.end() }),
        [false, true] => Some(if is_set { branch.end() } else { target }),
        _ => None,
    }
}
