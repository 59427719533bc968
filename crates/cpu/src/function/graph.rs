//! The control-flow graph of everything that runs in one stack frame.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Cpu, Effect, Expr, Flow, Instruction, Memory, Reg, RegSet};

/// An instruction's index in its graph.
pub type Node = usize;

/// Every instruction that an entry point leads to without a call.
///
/// Following jumps wherever they go covers cold parts, tail calls and PLT stubs alike.
///
/// Where many instructions lead to the same many, the edges meet in a junction, so that there are only
/// as many as instructions. It is a node that has no length and does nothing.
#[derive(Debug, Default)]
pub struct Graph {
    instructions: Vec<Instruction>,
    /// Searches pass most instructions by, and this spares them a look at each.
    outlines: Vec<Outline>,
    nodes: FxHashMap<u64, Node>,
    successors: Vec<SmallVec<[Node; 2]>>,
    predecessors: Vec<SmallVec<[Node; 2]>>,
    /// The instruction through which each was first reached.
    pub(super) discovered_from: Vec<Option<Node>>,
    /// Jumps whose destinations we could not follow.
    pub(super) loose_jumps: Vec<Node>,
    /// Code in the extent that nothing jumps to: landing pads that are not known, and the targets of loose jumps.
    pub(super) orphans: Vec<Node>,
}

#[derive(Debug)]
struct Outline {
    sets: RegSet,
    stores: bool,
    is_call: bool,
}

impl Graph {
    /// The entry point.
    pub const ENTRY: Node = 0;

    pub(super) fn add(&mut self, cpu: &Cpu, memory: &dyn Memory, address: u64) -> Option<Node> {
        if let Some(node) = self.node_at(address) {
            return Some(node);
        }
        let node = self.push(cpu.instruction(memory, address)?);
        self.nodes.insert(address, node);
        Some(node)
    }

    pub(super) fn with_capacity(instructions: usize) -> Graph {
        Graph {
            instructions: Vec::with_capacity(instructions),
            outlines: Vec::with_capacity(instructions),
            successors: Vec::with_capacity(instructions),
            predecessors: Vec::with_capacity(instructions),
            discovered_from: Vec::with_capacity(instructions),
            nodes: FxHashMap::with_capacity_and_hasher(instructions, Default::default()),
            ..Graph::default()
        }
    }

    pub(super) fn add_junction(&mut self) -> Node {
        self.push(Instruction::new(0, 0))
    }

    /// A junction that stands for the code that throws, which may write to any memory.
    pub(super) fn add_throw(&mut self) -> Node {
        let mut throw = Instruction::new(0, 0);
        throw.effects.push(Effect::Store {
            address: Expr::Unknown,
            size: 0,
            value: Expr::Unknown,
        });
        self.push(throw)
    }

    fn push(&mut self, instruction: Instruction) -> Node {
        let mut outline = Outline {
            sets: RegSet::default(),
            stores: false,
            is_call: matches!(instruction.flow, Flow::Call(_)),
        };
        for effect in &instruction.effects {
            match effect {
                Effect::Set(register, _) => outline.sets.insert(*register),
                Effect::Store { .. } => outline.stores = true,
            }
        }
        self.outlines.push(outline);
        self.instructions.push(instruction);
        self.successors.push(SmallVec::new());
        self.predecessors.push(SmallVec::new());
        self.discovered_from.push(None);
        self.len() - 1
    }

    pub(super) fn is_junction(&self, node: Node) -> bool {
        self[node].length == 0
    }

    /// Whether the instruction is a call.
    pub fn is_call(&self, node: Node) -> bool {
        self.outlines[node].is_call
    }

    /// Whether the instruction itself writes `register`.
    pub fn sets(&self, node: Node, register: Reg) -> bool {
        self.outlines[node].sets.contains(register)
    }

    /// Whether the instruction itself writes memory.
    pub fn stores(&self, node: Node) -> bool {
        self.outlines[node].stores
    }

    /// How many instructions there are.
    #[expect(clippy::len_without_is_empty, reason = "there is always an entry")]
    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// The instruction that starts at `address`.
    pub fn node_at(&self, address: u64) -> Option<Node> {
        self.nodes.get(&address).copied()
    }

    /// The instruction that a frame is at: the one at `address` if that is exact, or else the call
    /// that returns there.
    pub fn node_for(&self, address: u64, is_exact: bool) -> Option<Node> {
        let is_the_call =
            |call: &Instruction| call.end() == address && matches!(call.flow, Flow::Call(_));
        if is_exact {
            self.node_at(address)
        } else {
            self.instructions.iter().position(is_the_call)
        }
    }

    /// The instructions that can run next.
    pub fn successors(&self, node: Node) -> &[Node] {
        &self.successors[node]
    }

    /// The instructions that can have run just before.
    pub fn predecessors(&self, node: Node) -> &[Node] {
        &self.predecessors[node]
    }

    /// Whether every jump was followed to its destination.
    pub fn is_closed(&self) -> bool {
        self.loose_jumps.is_empty()
    }

    /// Adds the edges that may exist: to each orphan, from every loose jump and from every call,
    /// which may throw.
    pub fn adopt_orphans(&mut self) {
        if self.orphans.is_empty() {
            return;
        }
        let calls = (0..self.len()).filter(|&node| self.is_call(node));
        let sources: Vec<_> = calls.chain(self.loose_jumps.iter().copied()).collect();
        if sources.is_empty() {
            return;
        }
        let junction = self.add_junction();
        for source in sources {
            self.link(source, junction);
        }
        for orphan in std::mem::take(&mut self.orphans) {
            self.link(junction, orphan);
        }
    }

    pub(super) fn link(&mut self, from: Node, to: Node) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }
}

impl std::ops::Index<Node> for Graph {
    type Output = Instruction;

    fn index(&self, node: Node) -> &Instruction {
        &self.instructions[node]
    }
}
