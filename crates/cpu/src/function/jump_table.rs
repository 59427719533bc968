//! Where an indirect jump or call can go, when it reads a table or a fixed slot.

use super::{Graph, Node};
use crate::{Expr, Flow, Memory, Op, Reg, Registers};

const MOST_ENTRIES: u64 = 1 << 16;
/// Enough definitions for the longest sequence that a compiler uses: gcc's at -O0.
const MOST_SUBSTITUTIONS: usize = 24;
const FARTHEST_DEFINITION: usize = 2000;

/// Only what is now as it was when the code ran.
struct Unchanged<'a>(&'a dyn Memory);

impl Memory for Unchanged<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        if self.0.may_change(address) {
            return 0;
        }
        self.0.read(address, buffer)
    }
}

impl Graph {
    /// The target of a call or jump, if it is a constant or comes from a slot that does not change,
    /// such as a GOT entry.
    pub fn fixed_target(&self, node: Node, memory: &dyn Memory) -> Option<u64> {
        self.expanded_target(node)?
            .evaluate(&Registers::default(), &Unchanged(memory))
    }

    /// The address of the fixed slot that a call or jump takes its target from.
    pub fn target_slot(&self, node: Node) -> Option<u64> {
        match self.expanded_target(node)? {
            Expr::Load(address, _) => address.constant(),
            _ => None,
        }
    }

    fn expanded_target(&self, node: Node) -> Option<Expr> {
        Some(self.expand(self[node].target()?, node, &mut { MOST_SUBSTITUTIONS }))
    }

    /// The instructions on one path to `node`, nearest first. Whatever dominates it is among them.
    fn path_to(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(self.discovered_from[node], |&node| {
            self.discovered_from[node]
        })
        .take(FARTHEST_DEFINITION)
    }

    /// Replaces registers with the values that they got on the way to `node`.
    fn expand(&self, expr: &Expr, node: Node, budget: &mut usize) -> Expr {
        expr.substitute(&mut |register| {
            let definition = self
                .path_to(node)
                .find_map(|earlier| Some((earlier, self[earlier].written(register)?)));
            match definition {
                Some((earlier, value)) if *budget > 0 => {
                    *budget -= 1;
                    self.expand(value, earlier, budget)
                }
                _ => Expr::Unknown,
            }
        })
    }
}

/// What a jump reads its target from.
#[derive(Clone, PartialEq)]
pub(super) struct Table {
    pub start: u64,
    entry_size: u8,
    /// In terms of [`ENTRY`].
    target: Expr,
    highest_index: Option<u64>,
}

impl Table {
    pub fn of(graph: &Graph, jump: Node) -> Option<Table> {
        let mut table = None;
        let target = with_entry_as_register(&graph.expanded_target(jump)?, &mut table);
        let (start, entry_size) = table?;
        Some(Table {
            start,
            entry_size,
            target,
            highest_index: highest_index(graph, jump),
        })
    }

    /// Each entry that is read comes out of `room`.
    pub fn destinations(
        &self,
        graph: &Graph,
        memory: &dyn Memory,
        room: &mut u64,
    ) -> Option<Vec<u64>> {
        let entry = |index: u64| {
            *room = room.checked_sub(1)?;
            let address = self.start.wrapping_add(index * u64::from(self.entry_size));
            let mut registers = Registers::default();
            registers.set(ENTRY, memory.integer(address, self.entry_size));
            self.target.evaluate(&registers, memory)
        };
        let mut targets: Vec<_> = match self.highest_index {
            Some(highest) => (0..=highest).map(entry).collect::<Option<_>>()?,
            // An exhaustive match has no bounds check. Reading too far only adds edges that are never
            // taken.
            None => (0..MOST_ENTRIES)
                .map_while(entry)
                .take_while(|&target| graph.node_at(target).is_some())
                .collect(),
        };
        targets.sort_unstable();
        targets.dedup();
        (*room > 0 && !targets.is_empty()).then_some(targets)
    }
}

/// Stands for the table's entry in the jump's target.
const ENTRY: Reg = Reg(0);

fn with_entry_as_register(target: &Expr, table: &mut Option<(u64, u8)>) -> Expr {
    match target {
        Expr::Load(address, size) if table.is_none() => {
            *table = Some((address.constant_part(), *size));
            ENTRY.into()
        }
        Expr::Binary(op, left, right) => {
            with_entry_as_register(left, table).with(*op, with_entry_as_register(right, table))
        }
        _ => target.clone(),
    }
}

/// The constant in the unsigned bounds check that guards the jump.
fn highest_index(graph: &Graph, jump: Node) -> Option<u64> {
    let mut nearest = graph.path_to(jump).take(16);
    let (guard, condition) = nearest.find_map(|node| match &graph[node].flow {
        Flow::Branch(condition, _) => Some((node, condition)),
        _ => None,
    })?;
    let comparison = graph
        .path_to(guard)
        .find_map(|node| graph[node].written(Reg::FLAGS))?;
    match (condition, comparison) {
        (
            Expr::Binary(Op::Test(crate::Condition::BelowOrEqual), ..),
            Expr::Binary(Op::Compare(_), _, bound),
        ) => bound.constant().filter(|&bound| bound < MOST_ENTRIES),
        _ => None,
    }
}
