//! Building a graph by following the code.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::jump_table::Table;
use super::{Graph, Node};
use crate::{Cpu, Expr, Flow, Memory};

/// The most bytes of a function that we decode.
const LARGEST_FUNCTION: u64 = 1 << 20;
/// For all of its jump tables together.
const MOST_TABLE_ENTRIES: u64 = 1 << 20;

impl Graph {
    /// Decodes from `entry`. `extent` is the function's code where a symbol or an unwind table
    /// gives it. Outside it, at most `most_outside` instructions are followed.
    pub fn build(
        cpu: &Cpu,
        memory: &dyn Memory,
        entry: u64,
        extent: Option<Range<u64>>,
        most_outside: usize,
    ) -> Option<Graph> {
        Graph::with_exceptions(cpu, memory, entry, extent, most_outside, &mut |_| None)
    }

    /// Like [`Graph::build`], but a call also leads to the `landing_pad` for an address inside it.
    /// Otherwise a pad behind a call that never returns seems to be reached from that call alone.
    pub fn with_exceptions(
        cpu: &Cpu,
        memory: &dyn Memory,
        entry: u64,
        extent: Option<Range<u64>>,
        most_outside: usize,
        landing_pad: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<Graph> {
        let extent = extent.unwrap_or_default();
        if extent.end.saturating_sub(extent.start) > LARGEST_FUNCTION {
            return None;
        }
        // An instruction has about four bytes, and a large function has cold parts.
        let inside = extent.end.saturating_sub(extent.start) as usize / 4;
        let mut graph = Graph::with_capacity(inside + most_outside.min(inside));
        graph.add(cpu, memory, entry)?;
        let mut swept = Vec::new();
        let mut address = extent.start;
        while extent.contains(&address)
            && let Some(node) = graph.add(cpu, memory, address)
        {
            swept.push(node);
            address = graph[node].end();
        }

        let mut explorer = Explorer {
            cpu,
            memory,
            extent,
            most: swept.len() + most_outside,
            seen: Vec::new(),
            pending: VecDeque::new(),
            tables: FxHashMap::default(),
            entries_left: MOST_TABLE_ENTRIES,
            landing_pad,
            landings: FxHashMap::default(),
        };
        explorer.explore(&mut graph, Graph::ENTRY);
        for node in swept {
            let is_padding = graph[node].effects.is_empty()
                && matches!(graph[node].flow, Flow::Next | Flow::Trap);
            if !explorer.has_seen(node) && !is_padding {
                graph.orphans.push(node);
                explorer.explore(&mut graph, node);
            }
        }
        Some(graph)
    }
}

struct Explorer<'a> {
    cpu: &'a Cpu,
    memory: &'a dyn Memory,
    extent: Range<u64>,
    most: usize,
    seen: Vec<bool>,
    pending: VecDeque<Node>,
    /// By where each starts, with the junction that leads to its targets. Each handler of an
    /// interpreter ends in a jump through the same one.
    tables: FxHashMap<u64, Vec<(Table, Option<Node>)>>,
    entries_left: u64,
    landing_pad: &'a mut dyn FnMut(u64) -> Option<u64>,
    /// The junction before each pad. It tells an exception from a return to the same address.
    landings: FxHashMap<u64, Node>,
}

impl Explorer<'_> {
    fn has_seen(&self, node: Node) -> bool {
        self.seen.get(node) == Some(&true)
    }

    fn see(&mut self, node: Node) {
        self.seen.resize(self.seen.len().max(node + 1), false);
        self.seen[node] = true;
    }

    /// Breadth first, so that the function's own cold parts come before far chains of tail calls.
    fn explore(&mut self, graph: &mut Graph, start: Node) {
        self.see(start);
        self.pending.push_back(start);
        while let Some(node) = self.pending.pop_front() {
            let next = graph[node].end();
            let is_followed = match graph[node].flow {
                // A call at the very end never returns. What follows it is another function.
                Flow::Call(_) if next == self.extent.end => true,
                Flow::Branch(_, target) if target != next => {
                    self.follow(graph, node, &[next, target])
                }
                Flow::Next | Flow::Call(_) | Flow::Branch(..) => self.follow(graph, node, &[next]),
                Flow::Jump(Expr::Constant(target)) => self.follow(graph, node, &[target]),
                Flow::Jump(_) => self.follow_indirect(graph, node).is_some(),
                Flow::Return(_) | Flow::Trap => true,
            };
            if !is_followed {
                graph.loose_jumps.push(node);
            }
            if graph.is_call(node) {
                self.follow_exception(graph, node);
            }
        }
    }

    fn follow_exception(&mut self, graph: &mut Graph, call: Node) {
        let Some(pad) = (self.landing_pad)(graph[call].end().wrapping_sub(1)) else {
            return;
        };
        if let Some(&junction) = self.landings.get(&pad) {
            graph.link(call, junction);
        } else {
            let junction = graph.add_throw();
            self.follow_through(graph, call, junction, &[pad]);
            self.landings.insert(pad, junction);
        }
    }

    fn follow_through(&mut self, graph: &mut Graph, from: Node, junction: Node, targets: &[u64]) {
        self.most += 1;
        graph.link(from, junction);
        graph.discovered_from[junction] = Some(from);
        if !self.follow(graph, junction, targets) {
            graph.loose_jumps.push(junction);
        }
    }

    /// Says whether it got to all of them.
    fn follow(&mut self, graph: &mut Graph, from: Node, addresses: &[u64]) -> bool {
        let mut is_followed = true;
        for &address in addresses {
            if graph.len() >= self.most && graph.node_at(address).is_none() {
                is_followed = false;
                continue;
            }
            let Some(next) = graph.add(self.cpu, self.memory, address) else {
                is_followed &= address == graph[from].end();
                continue;
            };
            graph.link(from, next);
            if !self.has_seen(next) {
                self.see(next);
                graph.discovered_from[next] = Some(from);
                self.pending.push_back(next);
            }
        }
        is_followed
    }

    fn follow_indirect(&mut self, graph: &mut Graph, jump: Node) -> Option<()> {
        if let Some(target) = graph.fixed_target(jump, self.memory) {
            return self.follow(graph, jump, &[target]).then_some(());
        }
        let table = Table::of(graph, jump)?;
        let mut known = self.tables.get(&table.start).into_iter().flatten();
        if let Some(&(_, junction)) = known.find(|it| it.0 == table) {
            graph.link(jump, junction?);
            return Some(());
        }
        let targets = table.destinations(graph, self.memory, &mut self.entries_left);
        let junction = targets.map(|targets| {
            let junction = graph.add_junction();
            self.follow_through(graph, jump, junction, &targets);
            junction
        });
        self.tables
            .entry(table.start)
            .or_default()
            .push((table, junction));
        junction.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::Graph;

    /// Each jump has a table of 60,000 entries, which starts one entry after the last one's.
    fn is_closed(jumps: u32) -> bool {
        const TABLES: u32 = 4096;
        let mut code = Vec::new();
        for jump in 0..jumps {
            // jne past the jump; jmp [rax * 8 + table]
            code.extend([0x75, 7, 0xff, 0x24, 0xc5]);
            code.extend((TABLES + 8 * jump).to_le_bytes());
        }
        let last = code.len() as u64;
        code.resize(TABLES as usize, 0xc3);
        code.extend(last.to_le_bytes().repeat(60_000));
        code.extend([0xff; 8]);
        let graph = Graph::build(&crate::X86_64, &(0, &code[..]), 0, Some(0..last + 1), 0);
        graph.unwrap().is_closed()
    }

    #[test]
    fn a_functions_jump_tables_share_one_limit() {
        assert!(is_closed(16));
        assert!(!is_closed(20));
    }
}
