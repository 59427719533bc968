//! The way back from an operand to its origin, within one activation.

use std::cell::{Cell, RefCell};

use cpu::function::{Graph, Node};
use cpu::{Expr, Reg};

use crate::changes::Changes;
use crate::definitions::{self, Definition, Search};
use crate::point::{AskReplay, Context, Evidence, Point, Reach};
use crate::replay::{Answer, Impossible, Replay, Step};
use crate::{Birth, Obstacle, Origin, Sighting, Storage, Tracer, Value};

/// What an instruction replayed counts as.
const REPLAY_COST: usize = 4;
/// How many definitions deep it goes. At -O0, each link of a pointer chain takes about four.
pub(crate) const DEEPEST: usize = 96;
/// What a choice that the dump does not settle counts as. Its branches are not worth following far.
const DEPTH_OF_FORK: usize = 40;
const MOST_DEFINITIONS: usize = 16;

pub(crate) type Traced = Result<Value, Impossible>;

impl Tracer<'_> {
    pub(crate) fn point<'p>(
        &self,
        context: Context<'p>,
        node: Node,
        way: Vec<Step>,
        user: Option<(&'p Point<'p>, Storage)>,
        depth: usize,
    ) -> Result<Point<'p>, Impossible> {
        let Context {
            activation,
            evidence,
            ending,
            ..
        } = context;
        let mut replay: Option<Box<AskReplay>> = None;
        if evidence != Evidence::Nothing {
            let lead = definitions::lead_to(&activation.graph, node);
            self.spend(REPLAY_COST * (lead.len() + way.len()));
            let run = RefCell::new(Replay::new(activation, &self.callees, &lead, &way, ending)?);
            replay = Some(Box::new(move |expr, known| {
                run.borrow_mut().ask(expr, known)
            }));
        }
        Ok(Point {
            context,
            node,
            replay,
            way,
            user,
            depth,
            is_in_address: Cell::new(false),
        })
    }

    /// The history of `expr`, which the instruction at `at` reads.
    pub(crate) fn expression(&self, expr: &Expr, at: &Point) -> Traced {
        let activation = at.context.activation;
        let new = |origin, number| Value::new(origin, number, activation.frame);
        let slot = |address| activation.layout.slot(at.node, address);
        let value = match expr {
            Expr::Constant(constant) => return Ok(new(Origin::Constant, Some(*constant))),
            _ if let Some(slot) = slot(expr) => new(Origin::FrameAddress, activation.address(slot)),
            Expr::Register(Reg::THREAD) => new(Origin::ThreadPointer, None),
            Expr::Register(register) => self.storage(Storage::Register(*register), at)?,
            Expr::Load(address, 8)
                if **address == Reg::THREAD.into()
                    && activation.cpu.thread_pointer_points_to_itself =>
            {
                new(Origin::ThreadPointer, None)
            }
            Expr::Load(address, size) if let Some(slot) = slot(address) => {
                self.storage(Storage::Slot(slot, *size), at)?
            }
            Expr::Load(address, size) => {
                let outer = at.is_in_address.replace(true);
                let address = self.expression(address, at);
                at.is_in_address.set(outer);
                new(Origin::Load(Box::new(address?), *size), None)
            }
            Expr::Binary(op, left, right) => {
                let (left, right) = (self.expression(left, at)?, self.expression(right, at)?);
                let number = left
                    .number
                    .zip(right.number)
                    .map(|(left, right)| op.apply(left, right));
                new(Origin::Binary(*op, Box::new(left), Box::new(right)), number)
            }
            Expr::Select(_) | Expr::Unknown => new(Origin::Unknown(Obstacle::Unmodelled), None),
        };
        let Answer {
            number,
            is_overwritten,
        } = at.ask(expr, value.number)?;
        // A slot that was traced through is only a place where the value was once kept.
        let is_own_load = matches!(expr, Expr::Load(address, _) if slot(address).is_none());
        Ok(Value {
            number,
            is_overwritten: value.is_overwritten || (is_own_load && is_overwritten),
            ..value
        })
    }

    /// The history of what is in `storage` when the instruction at `at` starts.
    pub(crate) fn storage(&self, storage: Storage, at: &Point) -> Traced {
        let activation = at.context.activation;
        let search = Search::new(activation, &self.callees, storage, at.node);
        let is_affordable = self.spend(search.cost() + 1) && at.depth < DEEPEST;
        let new = |origin| Value::new(origin, None, activation.frame);
        let is_lost =
            |definition: &Definition| matches!(definition, Definition::Written(_, Expr::Unknown));
        // Memory that others can write to is a variable like any other.
        let variable = |slot, size| {
            let address = activation.address(slot);
            let address = Value::new(Origin::FrameAddress, address, activation.frame);
            new(Origin::Load(Box::new(address), size))
        };

        let mut value = match storage {
            Storage::Slot(slot, size) if search.definitions.iter().any(is_lost) => {
                variable(slot, size)
            }
            _ if !is_affordable || search.definitions.len() > MOST_DEFINITIONS => {
                new(Origin::Unknown(Obstacle::TooFar))
            }
            _ if search.definitions.is_empty() => new(Origin::Unknown(Obstacle::NoPath)),
            _ if let Some(start) = search.past_steps(&self.callees, storage) => {
                new(Origin::Stepped(Box::new(self.choose(storage, &start, at)?)))
            }
            Storage::Slot(slot, size) if activation.is_exposed_near(slot) => {
                let history = self.choose(storage, &search, at);
                if self.is_borne_out(&history, activation.frame)
                    || !search.changes(&self.callees).has_unknown_stores()
                {
                    history?
                } else {
                    variable(slot, size)
                }
            }
            _ => self.choose(storage, &search, at)?,
        };
        if at.context.call.is_none() {
            value.born(Birth {
                frame: activation.frame,
                node: search.definitions.iter().filter_map(Definition::node).max(),
                storage,
            });
            value.sightings.insert(
                0,
                Sighting {
                    frame: activation.frame,
                    node: at.node,
                    storage,
                },
            );
        }
        Ok(value)
    }

    /// Whether the dump agrees that a slot of `frame` has kept this value. Nothing can show that of
    /// a call's result.
    fn is_borne_out(&self, history: &Traced, frame: usize) -> bool {
        history.as_ref().is_ok_and(|value| {
            let is_result = matches!(value.origin, Origin::Returned(_)) && value.frame == frame;
            !is_result && !value.is_contradicted(self.space)
        })
    }

    fn choose(&self, storage: Storage, search: &Search, at: &Point) -> Traced {
        let mut context = at.context;
        if let Reach::Callers(frame) = context.reach
            && at.is_in_address.get()
        {
            context.reach = Reach::Needed(frame);
        }
        let mut candidates = Vec::new();
        let mut ruled_out = Vec::new();
        for definition in &search.definitions {
            let (written, way) = (
                definition.node(),
                search.way_from(definition.node(), &self.callees),
            );
            self.spend(search.cost());
            let choices = match definition {
                Definition::Written(node, Expr::Select(parts)) => {
                    vec![
                        (Definition::Written(*node, parts[1].clone()), Some(true)),
                        (Definition::Written(*node, parts[2].clone()), Some(false)),
                    ]
                }
                _ => vec![(definition.clone(), None)],
            };
            for (definition, choice) in choices {
                let way = written
                    .map(|node| Step::Run(node, choice))
                    .into_iter()
                    .chain(way.iter().chain(&at.way).cloned());
                let point = self.point(
                    context,
                    written.unwrap_or(Graph::ENTRY),
                    way.collect(),
                    Some((at, storage)),
                    at.depth + 1,
                );
                match point {
                    Ok(point) => candidates.push((definition, point)),
                    Err(Impossible) => ruled_out.push(definition),
                }
            }
        }
        let fork = if candidates.len() > 1 {
            DEPTH_OF_FORK
        } else {
            0
        };
        let mut possible = Vec::new();
        for (definition, point) in candidates {
            let depth = point.depth + fork;
            match self.defined(storage, &definition, &Point { depth, ..point }) {
                Ok(value) => possible.push(value),
                Err(Impossible) => ruled_out.push(definition),
            }
        }
        if let ([turn], [head]) = (&possible[..], &ruled_out[..])
            && turn.is_earlier_turn()
        {
            possible.extend(self.first_turn(storage, head, context, at.depth));
        }
        if possible.len() <= 1 {
            return possible.pop().ok_or(Impossible);
        }
        let number = possible[0]
            .number
            .filter(|&number| possible.iter().all(|value| value.number == Some(number)));
        Ok(Value::new(
            Origin::Either(possible),
            number,
            at.context.activation.frame,
        ))
    }

    /// What a loop started with, however many turns ago. [`unroll`](crate::unroll) walks from there.
    fn first_turn(
        &self,
        storage: Storage,
        head: &Definition,
        context: Context,
        depth: usize,
    ) -> Option<Value> {
        let activation = context.activation;
        let since = Changes::of(
            activation,
            &self.callees,
            activation.before(activation.stop),
        );
        let run = head.node().map(|node| Step::Run(node, None));
        let way = run.into_iter().chain([Step::Skip(since.into())]).collect();
        let start = head.node().unwrap_or(Graph::ENTRY);
        let point = self
            .point(context, start, way, None, depth + DEPTH_OF_FORK)
            .ok()?;
        let head = self.defined(storage, head, &point).ok()?;
        // It was not the last turn's, so it must not lend the choice its number.
        Some(Value {
            number: None,
            ..head
        })
    }

    /// The history of a register or slot on the assumption that `definition` was the last to write
    /// it.
    fn defined(&self, storage: Storage, definition: &Definition, point: &Point) -> Traced {
        let (graph, frame) = (
            &point.context.activation.graph,
            point.context.activation.frame,
        );
        let written = definition.node();
        let mut later_points =
            std::iter::successors(Some(point), |point| Some(point.user?.0)).skip(1);
        let is_being_traced = later_points.any(|later| {
            Some(later.node) == written && later.user.is_some_and(|(_, used)| used == storage)
        });
        if is_being_traced {
            return Ok(Value::new(Origin::EarlierTurn, None, frame));
        }

        let mut value = match definition {
            Definition::Entry => self.on_entry(storage, point)?,
            Definition::Written(_, expr) => self.expression(expr, point)?,
            Definition::Returned(_) => self.returned(storage, point)?,
        };
        if point.context.call.is_some() {
            return Ok(value);
        }
        value.born(Birth {
            frame,
            node: written,
            storage,
        });
        let after = match written {
            Some(node) => graph.node_at(graph[node].end()),
            None => Some(Graph::ENTRY),
        };
        if let Some(node) = after {
            value.sightings.insert(
                0,
                Sighting {
                    frame,
                    node,
                    storage,
                },
            );
        }
        if let Some(node) = written {
            value.steps.insert(0, (frame, graph[node].address));
        }
        Ok(value)
    }
}
