//! A summary of code whose exact path is unknown.

use cpu::function::Node;
use cpu::{Effect, RegSet};
use rustc_hash::FxHashSet;

use crate::Activation;
use crate::callees::Callees;

const ANYWHERE: (Option<u64>, u32, bool) = (None, 0, false);
const ANY_SLOT: (Option<u64>, u32, bool) = (None, 0, true);

/// What a set of instructions may change.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub registers: RegSet,
    /// Where known: the address, the size, and whether it is a slot of the frame.
    pub memory: FxHashSet<(Option<u64>, u32, bool)>,
}

impl Changes {
    pub fn any_memory() -> Changes {
        Changes {
            memory: [ANYWHERE].into_iter().collect(),
            ..Changes::default()
        }
    }

    pub fn has_unknown_stores(&self) -> bool {
        self.memory.contains(&ANYWHERE)
    }

    pub fn of(
        activation: &Activation,
        callees: &Callees,
        nodes: impl IntoIterator<Item = Node>,
    ) -> Changes {
        let mut changes = Changes::default();
        let mut calls = Vec::new();
        for node in nodes {
            if activation.graph.is_call(node) {
                calls.push(node);
            }
            for effect in &activation.graph[node].effects {
                match effect {
                    Effect::Set(register, _) => changes.registers.insert(*register),
                    Effect::Store { address, size, .. } => {
                        let slot = activation.layout.slot(node, address);
                        let address = slot
                            .and_then(|slot| activation.address(slot))
                            .or(address.constant());
                        changes.memory.insert((
                            address,
                            address.map_or(0, |_| *size),
                            slot.is_some(),
                        ));
                    }
                }
            }
        }
        if calls
            .iter()
            .any(|&call| callees.returns_twice(&activation.graph, call))
        {
            changes.memory.insert(ANY_SLOT);
        }
        let caller_saved = activation.cpu.caller_saved();
        for call in calls {
            if changes.registers & caller_saved == caller_saved && changes.has_unknown_stores() {
                break;
            }
            let summary = callees.of_call(&activation.graph, call);
            changes.registers = changes.registers | summary.writes;
            if summary.stores {
                changes.memory.insert(ANYWHERE);
            }
        }
        changes
    }
}
