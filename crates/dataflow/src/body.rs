//! What all runs of a function have in common.

use std::cell::RefCell;
use std::rc::Rc;

use cpu::function::{Anchor, Graph, Layout, Node, Slot};
use cpu::{Cpu, Effect, Expr, Reg};
use rustc_hash::FxHashMap;
use symbols::AddressSpace;
use unwind::RealFrame;

/// How far cold parts and tail calls are followed.
pub(crate) const MOST_OUTSIDE: usize = 4000;

/// A function's code and its stack frame. Clones share them.
#[derive(Clone)]
pub(crate) struct Body {
    pub graph: Rc<Graph>,
    pub layout: Rc<Layout>,
    /// The lowest offset from each anchor whose address is taken. Other code may write to anything
    /// above it.
    pub exposed: Rc<FxHashMap<Anchor, i64>>,
}

/// Those that have been decoded, by their entries.
#[derive(Default)]
pub(crate) struct Bodies(RefCell<FxHashMap<u64, Body>>);

impl Bodies {
    /// The function that `at` is in, and its instruction there. `called` is where its caller went.
    pub fn around(
        &self,
        space: &AddressSpace,
        at: RealFrame,
        called: Option<u64>,
    ) -> Option<(Body, Node)> {
        let part = space.function_extent(at.site()).map(|it| it.start);
        let entries = [called, space.function_entry(at.site()), part];
        let mut known = self.0.borrow_mut();
        entries.into_iter().flatten().find_map(|entry| {
            if let Some(body) = known.get(&entry) {
                return Some((body.clone(), body.graph.node_for(at.address, at.is_exact)?));
            }
            let graph = space.graph_with_exceptions(entry, MOST_OUTSIDE)?;
            let stop = graph.node_for(at.address, at.is_exact)?;
            let body = Body::of(space.cpu, graph);
            known.insert(entry, body.clone());
            Some((body, stop))
        })
    }
}

impl Body {
    pub fn of(cpu: &'static Cpu, mut graph: Graph) -> Body {
        graph.adopt_orphans();
        let body = Body {
            layout: Layout::of(cpu, &graph).into(),
            graph: graph.into(),
            exposed: Rc::default(),
        };
        let mut exposed = FxHashMap::default();
        for slot in (0..body.graph.len()).flat_map(|node| body.addresses_taken(cpu, node)) {
            let lowest = exposed.entry(slot.anchor).or_insert(slot.offset);
            *lowest = slot.offset.min(*lowest);
        }
        Body {
            exposed: exposed.into(),
            ..body
        }
    }

    fn addresses_taken(&self, cpu: &Cpu, node: Node) -> impl Iterator<Item = Slot> {
        let instruction = &self.graph[node];
        let is_frame_pointer_next = move || {
            self.graph
                .successors(node)
                .iter()
                .all(|&next| self.layout.slot(next, &cpu.fp.into()).is_some())
        };
        let escaping = instruction
            .effects
            .iter()
            .flat_map(move |effect| match effect {
                Effect::Set(register, _) if *register == cpu.sp || *register == Reg::FLAGS => {
                    [None, None]
                }
                Effect::Set(register, _) if *register == cpu.fp && is_frame_pointer_next() => {
                    [None, None]
                }
                Effect::Set(_, value) => [Some(value), None],
                Effect::Store { address, value, .. }
                    if self.layout.slot(node, address).is_none() =>
                {
                    [Some(address), Some(value)]
                }
                Effect::Store { value, .. } => [Some(value), None],
            });
        let taken = move |sum: &Expr| {
            let terms = sum.terms();
            let base = terms.iter().find_map(|term| self.layout.slot(node, term))?;
            // With an index and no offset, the offset may be added later.
            let is_partial = terms.len() > 1 && sum.constant_part() == 0;
            Some(Slot {
                offset: if is_partial {
                    i64::MIN
                } else {
                    base.offset.wrapping_add(sum.constant_part() as i64)
                },
                ..base
            })
        };
        escaping.flatten().filter_map(taken)
    }
}
