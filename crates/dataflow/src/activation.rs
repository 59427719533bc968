//! One run of a function: its code, its frame, and what the dump holds of it.

use std::rc::Rc;

use cpu::NULL_PAGE;
use cpu::function::{Anchor, Graph, Layout, Node, Slot};
use cpu::{Cpu, Effect, Flow, Reg, Registers};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use symbols::AddressSpace;
use unwind::{Stack, State};

use crate::body::{Bodies, Body, MOST_OUTSIDE};

/// One run of a function.
pub struct Activation {
    /// Its CPU.
    pub cpu: &'static Cpu,
    /// Its instructions.
    pub graph: Rc<Graph>,
    /// Its stack frame, at each of them.
    pub layout: Rc<Layout>,
    /// The frame that it runs in or, for a callee that has returned, was called from.
    pub frame: usize,
    /// The instruction that it is at.
    pub stop: Node,
    /// The registers there. `None` for a callee that has returned.
    pub registers: Option<Registers>,
    /// Whether the caller's call is known to go to the graph's entry.
    pub is_entry_confirmed: bool,
    /// Whether the graph is only the straight run of code before the stop, because the rest is
    /// missing.
    pub is_excerpt: bool,
    anchors: FxHashMap<Anchor, u64>,
    /// See [`Body::exposed`].
    exposed: Rc<FxHashMap<Anchor, i64>>,
}

impl Activation {
    pub(crate) fn of_frame(
        space: &AddressSpace,
        stack: &Stack,
        frame: usize,
        bodies: &Bodies,
    ) -> Option<Activation> {
        let at = *stack.frames.get(frame)?;
        let state = stack.state(space, frame)?;
        let called = stack.call(space, frame + 1).and_then(|(_, target)| target);
        let whole = bodies.around(space, at, called);
        let is_excerpt = whole.is_none();
        let (body, stop) = match whole {
            Some(whole) => whole,
            None if at.is_exact => {
                let start = space.symbol_at(at.address).map(|it| it.range.start);
                let (graph, stop) = Graph::excerpt(space.cpu, space, at.address, start)?;
                (Body::of(space.cpu, graph), stop)
            }
            None => return None,
        };
        let mut activation = Activation::new(space.cpu, body, stop, frame);
        activation.is_excerpt = is_excerpt;
        activation.is_entry_confirmed = called == Some(activation.graph[Graph::ENTRY].address);
        activation.place(&state);
        Some(activation)
    }

    /// Ties the code to the registers and the stack that it stopped with.
    fn place(&mut self, state: &State) {
        let (cpu, stopped) = (self.cpu, &self.graph[self.stop]);
        let mut registers = state.registers.clone();
        // A string instruction has moved its registers on by the time it faults, unless it could
        // not start.
        if stopped.accesses.iter().any(|access| access.size == 0) {
            for register in cpu.general_registers() {
                let is_address = stopped
                    .accesses
                    .iter()
                    .any(|it| it.address == register.into());
                let has_not_started = is_address && registers.get(register) < Some(NULL_PAGE);
                if stopped.written(register).is_some() && !has_not_started {
                    registers.set(register, None);
                }
            }
        }
        if let Some(cfa) = state.cfa
            && !self.is_excerpt
        {
            self.anchors
                .insert(Anchor::Entry, cfa.wrapping_sub(cpu.pushed_by_call()));
        }
        for base in [cpu.fp, cpu.sp] {
            if let Some(slot) = self.layout.slot(self.stop, &base.into())
                && let Some(value) = registers.get(base)
            {
                self.anchors
                    .insert(slot.anchor, value.wrapping_sub(slot.offset as u64));
            }
        }
        self.registers = Some(registers);
    }

    /// A finished call, seen from its only return.
    pub(crate) fn of_callee(space: &AddressSpace, entry: u64, frame: usize) -> Option<Activation> {
        let graph = space.graph(entry, MOST_OUTSIDE / 8)?;
        let returns: Vec<_> = (0..graph.len())
            .filter(|&node| matches!(graph[node].flow, Flow::Return(_)))
            .collect();
        let [only] = returns[..] else { return None };
        Some(Activation::new(
            space.cpu,
            Body::of(space.cpu, graph),
            only,
            frame,
        ))
    }

    fn new(cpu: &'static Cpu, body: Body, stop: Node, frame: usize) -> Activation {
        Activation {
            cpu,
            graph: body.graph,
            layout: body.layout,
            frame,
            stop,
            registers: None,
            is_entry_confirmed: false,
            is_excerpt: false,
            anchors: FxHashMap::default(),
            exposed: body.exposed,
        }
    }

    /// Whether only this function's own stores can change the slot.
    pub fn is_private(&self, slot: Slot) -> bool {
        !self.is_excerpt
            && self
                .exposed
                .get(&slot.anchor)
                .is_none_or(|&lowest| slot.offset < lowest)
    }

    /// Whether an address in the frame is taken. The object there may start lower down, where
    /// `container_of` or a cast from a second base class finds it.
    pub(crate) fn is_exposed_near(&self, slot: Slot) -> bool {
        self.exposed.contains_key(&slot.anchor)
    }

    /// Where a slot of the frame is.
    pub fn address(&self, slot: Slot) -> Option<u64> {
        Some(
            self.anchors
                .get(&slot.anchor)?
                .wrapping_add_signed(slot.offset),
        )
    }

    /// The value of the stack or frame pointer at `node`.
    pub fn pointer_at(&self, node: Node, register: Reg) -> Option<u64> {
        self.address(self.layout.slot(node, &register.into())?)
    }

    /// Whether it can have written anything outside its own frame before it stopped.
    pub fn may_have_written(&self) -> bool {
        self.before(self.stop).any(|node| self.may_write(node))
    }

    fn may_write(&self, node: Node) -> bool {
        self.graph.is_call(node) || writes_outside_frame(&self.graph, &self.layout, node)
    }

    /// Whether a call or a store can have run since the instruction at `address` last did.
    pub fn may_have_written_since(&self, address: u64) -> bool {
        let Some(start) = self.graph.node_at(address) else {
            return true;
        };
        let leads_here = FixedBitSet::from_iter(self.before(self.stop));
        let mut seen = FxHashSet::from_iter([start]);
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if self.may_write(node) {
                return true;
            }
            let next = self.graph.successors(node).iter();
            pending.extend(next.filter(|&it| leads_here.contains(*it) && seen.insert(*it)));
        }
        false
    }

    /// Whether it can have made a call since the instruction at `address` last ran or, without an
    /// address, since it was entered.
    pub fn may_have_called_since(&self, address: Option<u64>) -> bool {
        let start = address.and_then(|address| self.graph.node_at(address));
        if start.is_none() && address.is_some() {
            return true;
        }
        let (mut seen, mut pending) = (FxHashSet::default(), vec![self.stop]);
        while let Some(node) = pending.pop() {
            if Some(node) == start {
                continue;
            }
            for &earlier in self.graph.predecessors(node) {
                if self.graph.is_call(earlier) {
                    return true;
                }
                if seen.insert(earlier) {
                    pending.push(earlier);
                }
            }
        }
        false
    }

    /// Every instruction that can have run before `node`.
    pub fn before(&self, node: Node) -> impl Iterator<Item = Node> {
        self.before_any([node])
    }

    pub(crate) fn before_any(
        &self,
        nodes: impl IntoIterator<Item = Node>,
    ) -> impl Iterator<Item = Node> {
        let mut seen = FixedBitSet::with_capacity(self.graph.len());
        let nearest = nodes.into_iter().flat_map(|it| self.graph.predecessors(it));
        let mut pending: Vec<_> = nearest.copied().collect();
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(
                self.graph
                    .predecessors(node)
                    .iter()
                    .filter(|&&earlier| !seen.put(earlier)),
            );
            Some(node)
        })
    }
}

pub(crate) fn writes_outside_frame(graph: &Graph, layout: &Layout, node: Node) -> bool {
    graph[node]
        .effects
        .iter()
        .any(|effect| matches!(effect, Effect::Store { address, .. } if layout.slot(node, address).is_none()))
}
