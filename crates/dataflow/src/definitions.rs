//! Which instructions can have been the last to write a register or slot, and the way from each to
//! its use.

use std::cell::LazyCell;

use cpu::function::{Graph, Node, Slot};
use cpu::{Effect, Expr, Op};
use fixedbitset::FixedBitSet;

use crate::activation::Activation;
use crate::callees::Callees;
use crate::changes::Changes;
use crate::replay::Step;
use crate::value::Storage;

/// The longest straight run that is replayed instruction by instruction.
const LONGEST_RUN: usize = 96;
/// How much of what came before a definition is replayed, for the branches that led to it.
const LONGEST_LEAD: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    /// Whatever was there when the function was entered.
    Entry,
    /// An instruction writes this.
    Written(Node, Expr),
    /// A call's result.
    Returned(Node),
}

impl Definition {
    pub fn node(&self) -> Option<Node> {
        match self {
            Definition::Entry => None,
            Definition::Written(node, _) | Definition::Returned(node) => Some(*node),
        }
    }
}

pub(crate) struct Search<'a> {
    activation: &'a Activation,
    user: Node,
    pub definitions: Vec<Definition>,
    /// The instructions that can run between a definition and the use.
    between: FixedBitSet,
}

impl<'a> Search<'a> {
    /// Walks back from `user` along every path.
    pub fn new(
        activation: &'a Activation,
        callees: &Callees,
        storage: Storage,
        user: Node,
    ) -> Search<'a> {
        let graph = &activation.graph;
        let defines = |node| definition(activation, callees, storage, node);
        let before_writes = LazyCell::new(|| {
            let writes = (0..graph.len()).filter(|&node| defines(node).is_some());
            FixedBitSet::from_iter(activation.before_any(writes))
        });
        // A `longjmp` brings back what the code behind `setjmp` has left in a slot.
        let is_rewritten = |node| {
            matches!(storage, Storage::Slot(..))
                && graph.is_call(node)
                && callees.returns_twice(graph, node)
                && before_writes.contains(node)
        };
        Search::by(activation, callees, user, &|node| {
            let lost = || is_rewritten(node).then_some(Definition::Written(node, Expr::Unknown));
            defines(node).or_else(lost)
        })
    }

    /// How many instructions it has looked at.
    pub fn cost(&self) -> usize {
        self.between.count_ones(..)
    }

    /// What may have changed between any definition and the use.
    pub fn changes(&self, callees: &Callees) -> Changes {
        Changes::of(self.activation, callees, self.between.ones())
    }

    /// If a loop moves the storage along from one starting value, the search for that value.
    pub fn past_steps(&self, callees: &Callees, storage: Storage) -> Option<Search<'a>> {
        let Storage::Register(register) = storage else {
            return None;
        };
        let is_step = |found: &Definition| match found {
            Definition::Written(_, Expr::Binary(Op::Add | Op::And, moved, by)) => {
                **moved == register.into() && by.constant().is_some()
            }
            _ => false,
        };
        if self.definitions.len() <= 1 || !self.definitions.iter().any(is_step) {
            return None;
        }
        let start = |node| {
            definition(self.activation, callees, storage, node).filter(|found| !is_step(found))
        };
        let search = Search::by(self.activation, callees, self.user, &start);
        (search.definitions.len() == 1).then_some(search)
    }

    fn by(
        activation: &'a Activation,
        callees: &Callees,
        user: Node,
        defines: &dyn Fn(Node) -> Option<Definition>,
    ) -> Search<'a> {
        let search = Search::along(activation, user, defines, |_, _| true);
        if search.definitions.len() <= 1 {
            return search;
        }
        // Finding out which calls never return takes decoding, so it is left until it can matter.
        let graph = &activation.graph;
        Search::along(activation, user, defines, |from, to| {
            !graph.is_call(from)
                || graph[from].end() != graph[to].address
                || callees.of_call(graph, from).may_return
        })
    }

    fn along(
        activation: &'a Activation,
        user: Node,
        defines: &dyn Fn(Node) -> Option<Definition>,
        is_possible: impl Fn(Node, Node) -> bool,
    ) -> Search<'a> {
        let graph = &activation.graph;
        let mut search = Search {
            activation,
            user,
            definitions: Vec::new(),
            between: FixedBitSet::with_capacity(graph.len()),
        };
        let mut defining = FixedBitSet::with_capacity(graph.len());
        let mut pending = vec![user];
        while let Some(node) = pending.pop() {
            if node == Graph::ENTRY && !search.definitions.contains(&Definition::Entry) {
                search.definitions.push(Definition::Entry);
            }
            for &earlier in graph.predecessors(node) {
                if !is_possible(earlier, node) || search.between[earlier] || defining[earlier] {
                    continue;
                }
                if let Some(definition) = defines(earlier) {
                    defining.insert(earlier);
                    search.definitions.push(definition);
                } else {
                    search.between.insert(earlier);
                    pending.push(earlier);
                }
            }
        }
        search
    }

    /// What ran from just after a definition to just before the use. Where paths fork, only what
    /// may have changed.
    pub fn way_from(&self, definition: Option<Node>, callees: &Callees) -> Vec<Step> {
        let graph = &self.activation.graph;
        let starts = definition.map_or(&[Graph::ENTRY][..], |node| graph.successors(node));
        let region = closure(starts, &self.between, |node| graph.successors(node));
        // `None` stands for the definition.
        let arrivals = |node: Node| {
            let inside = graph
                .predecessors(node)
                .iter()
                .filter(|&&earlier| region[earlier])
                .map(|&earlier| Some(earlier));
            inside
                .chain(starts.contains(&node).then_some(None))
                .collect::<Vec<_>>()
        };

        let (mut last_run, mut head) = (Vec::new(), self.user);
        while last_run.len() < LONGEST_RUN {
            match arrivals(head)[..] {
                [None] => return last_run.into_iter().rev().map(Step::run).collect(),
                [Some(earlier)] => head = earlier,
                _ => break,
            }
            last_run.push(head);
        }
        let mut middle = closure(graph.predecessors(head), &region, |node| {
            graph.predecessors(node)
        });
        let (mut first_run, mut exits) = (Vec::new(), starts);
        while first_run.len() < LONGEST_RUN {
            match exits
                .iter()
                .filter(|&&next| middle[next] || next == head)
                .collect::<Vec<_>>()[..]
            {
                [&next] if next != head && arrivals(next).len() == 1 => {
                    middle.remove(next);
                    first_run.push(next);
                    exits = graph.successors(next);
                }
                _ => break,
            }
        }
        let skipped = Step::Skip(Changes::of(self.activation, callees, middle.ones()).into());
        first_run
            .into_iter()
            .map(Step::run)
            .chain([skipped])
            .chain(last_run.into_iter().rev().map(Step::run))
            .collect()
    }
}

/// The instructions that must have run just before `node`, in order.
pub(crate) fn lead_to(graph: &Graph, node: Node) -> Vec<Step> {
    let only_predecessor = |&node: &Node| match graph.predecessors(node) {
        [only] if node != Graph::ENTRY => Some(*only),
        _ => None,
    };
    let mut lead: Vec<_> = std::iter::successors(only_predecessor(&node), only_predecessor)
        .take(LONGEST_LEAD)
        .map(Step::run)
        .collect();
    lead.reverse();
    lead
}

fn closure<'g>(
    starts: &[Node],
    within: &FixedBitSet,
    next: impl Fn(Node) -> &'g [Node],
) -> FixedBitSet {
    let (mut reached, mut pending) = (FixedBitSet::with_capacity(within.len()), starts.to_vec());
    while let Some(node) = pending.pop() {
        if within[node] && !reached.put(node) {
            pending.extend(next(node));
        }
    }
    reached
}

fn definition(
    activation: &Activation,
    callees: &Callees,
    storage: Storage,
    node: Node,
) -> Option<Definition> {
    let graph = &activation.graph;
    let is_call = graph.is_call(node);
    match storage {
        Storage::Register(register)
            if is_call && activation.cpu.callee_saved.contains(register) =>
        {
            None
        }
        // If another register than C's results is read, the call kept it, unless it is seen not
        // to. Swift's convention, which Julia uses too, returns more.
        Storage::Register(register) if is_call => {
            let callee = callees.of_call(graph, node);
            let is_result = if activation.cpu.results.contains(&register) {
                callee.writes.contains(register)
            } else {
                callee.sets.contains(register)
            };
            is_result.then_some(Definition::Returned(node))
        }
        Storage::Register(register) if !graph.sets(node, register) => None,
        Storage::Register(register) => graph[node]
            .written(register)
            .map(|value| Definition::Written(node, value.clone())),
        Storage::Slot(slot, _) if is_call => (!activation.is_private(slot)
            && callees.of_call(graph, node).stores)
            .then_some(Definition::Written(node, Expr::Unknown)),
        Storage::Slot(..) if !graph.stores(node) => None,
        Storage::Slot(slot, size) => {
            let stored = graph[node]
                .effects
                .iter()
                .find_map(|effect| stored(activation, node, effect, slot, size));
            stored.map(|value| Definition::Written(node, value))
        }
    }
}

/// What an effect may leave in a slot.
fn stored(
    activation: &Activation,
    node: Node,
    effect: &Effect,
    slot: Slot,
    size: u8,
) -> Option<Expr> {
    let Effect::Store {
        address,
        size: stored_size,
        value,
    } = effect
    else {
        return None;
    };
    let Some(target) = activation.layout.slot(node, address) else {
        return (!activation.is_private(slot) && address.constant().is_none())
            .then_some(Expr::Unknown);
    };
    let into = match activation.address(slot).zip(activation.address(target)) {
        Some((slot, target)) => slot.wrapping_sub(target) as i64,
        None if slot.anchor == target.anchor => slot.offset.wrapping_sub(target.offset),
        None => return None,
    };
    match into {
        0 if *stored_size >= size.into() => {
            Some(value.clone().with(Op::ZeroExtend, u64::from(size)))
        }
        _ => (-i64::from(size) < into && into < i64::from(*stored_size)).then_some(Expr::Unknown),
    }
}
