//! Where a frame's call went, and the function in between when that was not to the next frame.

use std::rc::Rc;

use cpu::function::{Anchor, Layout, Slot};
use cpu::{Expr, Flow, Instruction, Memory, Reg, Registers};
use symbols::AddressSpace;

use crate::{FoundBy, RealFrame, Stack, State, rules};

fn destination(
    space: &AddressSpace,
    instruction: &Instruction,
    registers: &Registers,
) -> Option<u64> {
    let target = match &instruction.flow {
        Flow::Branch(_, target) => *target,
        _ => instruction.target()?.evaluate(registers, space)? & space.dump.code_address_mask,
    };
    Some(space.through_stub(target).0)
}

/// The same, unless it is read from memory that may have changed since.
fn certain_destination(
    space: &AddressSpace,
    instruction: &Instruction,
    registers: &Registers,
) -> Option<u64> {
    if let Some(Expr::Load(slot, _)) = instruction.target()
        && space.may_change(slot.evaluate(registers, space)?)
    {
        return None;
    }
    destination(space, instruction, registers)
}

impl Stack {
    /// The instruction with which `frame` went to the frame inside it, and where that was, if it
    /// can still be seen.
    pub fn call(&self, space: &AddressSpace, frame: usize) -> Option<(Instruction, Option<u64>)> {
        let caller = *self.frames.get(frame)?;
        let state = self.state(space, frame)?;
        let candidates = match caller.found_by {
            FoundBy::TailCall => vec![space.cpu.instruction(space, caller.address)?],
            _ if caller.is_exact => return None,
            _ => space.cpu.calls_before(space, caller.address),
        };
        let callee = self.frames[frame.checked_sub(1)?];
        let resolved = candidates.into_iter().map(|call| {
            let target = destination(space, &call, &state.registers);
            (call, target)
        });
        let (call, target) = resolved.min_by_key(|(_, target)| match *target {
            Some(target) if target == callee.address => 0,
            Some(target) if space.is_code(target) == Some(true) => 1,
            None => 2,
            Some(_) => 3,
        })?;
        let is_borne_out = |&target: &u64| {
            target == callee.address
                || certain_destination(space, &call, &state.registers).is_some()
                || space.function_entry(callee.site()) == Some(target)
        };
        let target = target.filter(is_borne_out);
        Some((call, target))
    }

    /// Where `frame` went, if that is not the function of the frame inside it.
    pub fn other_callee(&self, space: &AddressSpace, frame: usize) -> Option<u64> {
        // A signal's trampoline was not called, and a guess is no ground for more.
        if matches!(
            self.frames.get(frame)?.found_by,
            FoundBy::Scan | FoundBy::SignalFrame
        ) {
            return None;
        }
        let called = self.call(space, frame)?.1?;
        (space.function_entry(self.frames[frame - 1].site()) != Some(called)).then_some(called)
    }

    /// Inserts, inside `caller`, the function that it called, if that left for the next frame by
    /// one certain jump.
    pub fn insert_tail_caller(&mut self, space: &AddressSpace, caller: usize) -> Option<()> {
        let cpu = space.cpu;
        let entry = self.other_callee(space, caller)?;
        let callee = self.frames[caller - 1];
        let is_astray = self.frames[caller].found_by == FoundBy::ReturnAddress;
        let outer = self.state(space, caller)?;
        let is_chained = self.frames[caller].found_by == FoundBy::TailCall;
        let cfa = if is_chained {
            outer.cfa?
        } else {
            outer.registers.get(cpu.sp)?
        };
        let mut preserved = rules::preserved(space, &outer.registers);
        let mut registers = if is_astray {
            self.state(space, caller - 1)?.registers.clone()
        } else {
            preserved.clone()
        };
        registers.set(cpu.sp, cfa.wrapping_sub(cpu.pushed_by_call()));
        let address = only_jump(space, entry, &registers, callee, is_astray)?;
        registers.set(Reg::PC, address);
        preserved.set(cpu.sp, outer.registers.get(cpu.sp));
        preserved.set(Reg::PC, outer.registers.get(Reg::PC));

        self.frames.insert(
            caller,
            RealFrame {
                address,
                is_exact: true,
                found_by: FoundBy::TailCall,
            },
        );
        for (index, _) in &mut self.signals {
            *index += usize::from(*index >= caller);
        }
        let states = self.states.get_mut();
        let moved = states.split_off(&caller);
        states.extend(moved.into_iter().map(|(index, state)| (index + 1, state)));
        states.insert(
            caller,
            Rc::new(State {
                registers,
                cfa: Some(cfa),
            }),
        );
        states.insert(
            caller + 1,
            Rc::new(State {
                registers: preserved,
                cfa: outer.cfa,
            }),
        );
        Some(())
    }
}

/// The address of the one jump by which the function at `entry` gives up its frame for `callee`.
fn only_jump(
    space: &AddressSpace,
    entry: u64,
    registers: &Registers,
    callee: RealFrame,
    is_astray: bool,
) -> Option<u64> {
    const NO_FRAME: Slot = Slot {
        anchor: Anchor::Entry,
        offset: 0,
    };
    let graph = space.graph(entry, 0)?;
    let extent = space.function_extent(entry)?;
    let layout = Layout::of(space.cpu, &graph);
    let leads_to_callee = |target: u64| {
        if is_astray {
            target == callee.address
        } else if space.is_linkage_table(target) && space.through_stub(target).1.is_none() {
            // Without the slot that a stub reads, all that is known is that it leaves the module.
            space.module_base(callee.site()) != space.module_base(entry)
        } else {
            let reached = space.graph(target, rules::MOST_OUTSIDE);
            reached.is_some_and(|it| it.node_for(callee.address, callee.is_exact).is_some())
        }
    };
    let mut jumps = Vec::new();
    for node in 0..graph.len() {
        if !matches!(graph[node].flow, Flow::Jump(_) | Flow::Branch(..))
            || layout.slot(node, &space.cpu.sp.into()) != Some(NO_FRAME)
        {
            continue;
        }
        // Nothing has run since a jump that went astray.
        let destination = if is_astray {
            destination
        } else {
            certain_destination
        };
        match destination(space, &graph[node], registers) {
            Some(to) if !extent.contains(&to) && leads_to_callee(to) => {
                jumps.push(graph[node].address)
            }
            // A jump through a pointer may have led anywhere.
            None if !is_astray && graph.successors(node).is_empty() => return None,
            _ => {}
        }
    }
    let [only] = jumps[..] else { return None };
    Some(only)
}
