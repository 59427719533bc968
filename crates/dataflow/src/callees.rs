//! What a call can do to its caller.
//!
//! The calling convention is not enough: gcc keeps values in any register that it knows a callee
//! leaves alone.

use std::cell::{Cell, RefCell};

use cpu::function::{Graph, Layout, Node};
use cpu::{Effect, Flow, RegSet};
use rustc_hash::FxHashMap;
use symbols::AddressSpace;

use crate::activation::writes_outside_frame;

/// Larger functions are assumed to do everything that they may.
const LARGEST_CALLEE: u64 = 4096;
const MOST_OUTSIDE: usize = 256;
/// How many instructions of callees are decoded for one stack.
const BUDGET: usize = 6000;
/// An accessor of libstdc++ at -O0 is this many calls deep.
const DEEPEST: usize = 10;
/// Without leading underscores. Compilers know these by name too.
const RETURNING_TWICE: [&str; 5] = ["setjmp", "sigsetjmp", "getcontext", "vfork", "libc_vfork"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub may_return: bool,
    pub writes: RegSet,
    /// Those of them that its own instructions are seen to write.
    pub sets: RegSet,
    /// Whether it can write memory outside its own frame.
    pub stores: bool,
}

#[derive(Default)]
pub(crate) struct CalleeMemo {
    known: RefCell<FxHashMap<u64, Summary>>,
    decoded: Cell<usize>,
    /// By the address of the call.
    returning_twice: RefCell<FxHashMap<u64, bool>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Callees<'a> {
    space: &'a AddressSpace<'a>,
    memo: &'a CalleeMemo,
}

impl<'a> Callees<'a> {
    pub fn new(space: &'a AddressSpace<'a>, memo: &'a CalleeMemo) -> Self {
        Callees { space, memo }
    }

    fn anything(&self) -> Summary {
        Summary {
            may_return: true,
            writes: self.space.cpu.caller_saved(),
            sets: RegSet::default(),
            stores: true,
        }
    }

    pub fn of_call(&self, graph: &Graph, call: Node) -> Summary {
        self.nested(graph, call, 0)
    }

    /// Whether the call can return again after the code behind it has run, with the registers as
    /// they were and the frame as that code left it.
    pub fn returns_twice(&self, graph: &Graph, call: Node) -> bool {
        let mut known = self.memo.returning_twice.borrow_mut();
        *known.entry(graph[call].address).or_insert_with(|| {
            let symbol = self.space.called_symbol(graph, call);
            symbol.is_some_and(|name| RETURNING_TWICE.contains(&name.trim_start_matches('_')))
        })
    }

    fn nested(&self, graph: &Graph, call: Node, depth: usize) -> Summary {
        if depth >= DEEPEST {
            return self.anything();
        }
        let Some(target) = graph.fixed_target(call, self.space) else {
            return self.anything();
        };
        if let Some(known) = self.memo.known.borrow().get(&target) {
            return *known;
        }
        // Recursion finds this.
        self.memo.known.borrow_mut().insert(target, self.anything());
        let summary = match self.space.through_stub(target) {
            // The dynamic linker has not bound this stub, so no call through it was ever made.
            (entry, Some(_)) if self.space.is_linkage_table(entry) => Summary {
                may_return: false,
                ..self.anything()
            },
            (entry, Some(_)) => self
                .analyse(entry, depth)
                .map_or(self.anything(), |summary| Summary {
                    writes: self.anything().writes,
                    ..summary
                }),
            (entry, None) => self.analyse(entry, depth).unwrap_or(self.anything()),
        };
        self.memo.known.borrow_mut().insert(target, summary);
        summary
    }

    fn analyse(&self, entry: u64, depth: usize) -> Option<Summary> {
        let cpu = self.space.cpu;
        let extent = self.space.function_extent(entry)?;
        let decoded = &self.memo.decoded;
        if extent.end.wrapping_sub(extent.start) > LARGEST_CALLEE || decoded.get() >= BUDGET {
            return None;
        }
        let graph = self.space.graph(entry, MOST_OUTSIDE)?;
        decoded.set(decoded.get() + graph.len());
        if !graph.is_closed() {
            return None;
        }
        let layout = Layout::of(cpu, &graph);
        let may_return = (0..graph.len()).any(|node| matches!(graph[node].flow, Flow::Return(_)));
        let mut summary = Summary {
            may_return,
            writes: cpu.link.into_iter().collect(),
            sets: RegSet::default(),
            stores: false,
        };
        for node in 0..graph.len() {
            summary.stores |= writes_outside_frame(&graph, &layout, node);
            for effect in &graph[node].effects {
                if let Effect::Set(register, _) = effect {
                    summary.writes.insert(*register);
                    summary.sets.insert(*register);
                }
            }
            let is_settled = summary.stores
                && cpu
                    .results
                    .iter()
                    .all(|&result| summary.writes.contains(result));
            if graph.is_call(node) {
                let inner = if is_settled || !may_return {
                    self.anything()
                } else {
                    self.nested(&graph, node, depth + 1)
                };
                if inner.may_return {
                    summary.writes = summary.writes | inner.writes;
                    summary.stores |= inner.stores;
                }
            }
        }
        Some(Summary {
            writes: summary.writes & cpu.caller_saved(),
            sets: summary.sets & cpu.caller_saved(),
            ..summary
        })
    }
}
