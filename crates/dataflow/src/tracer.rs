//! The trace within one activation.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cpu::function::{Graph, Node};
use cpu::{Expr, Reg};
use rustc_hash::FxHashMap;
use symbols::AddressSpace;
use unwind::Stack;

use crate::body::Bodies;
use crate::callees::{CalleeMemo, Callees};
use crate::changes::Changes;
use crate::definitions::{self, Definition, Search};
use crate::point::{AskReplay, Context, Evidence, Point, Reach};
use crate::replay::{Answer, Ending, Impossible, Replay, Step};
use crate::{Activation, Birth, Obstacle, Origin, Sighting, Storage, Value};

/// The work that one trace may do, in instructions searched.
const BUDGET: usize = 100_000;
/// What an instruction replayed counts as.
const REPLAY_COST: usize = 4;
/// How many definitions deep it goes. At -O0, each link of a pointer chain takes about four.
pub(crate) const DEEPEST: usize = 96;
/// What a choice that the dump does not settle counts as. Its branches are not worth following far.
const DEPTH_OF_FORK: usize = 40;
const MOST_DEFINITIONS: usize = 16;

/// With more frames than this inside one, memory is taken to have been written without looking.
const MOST_INNER_FRAMES: usize = 24;

/// What has been worked out about one stack, for all of its traces.
#[derive(Default)]
pub struct Memo {
    bodies: Bodies,
    callees: CalleeMemo,
    activations: Cache<usize, Activation>,
    /// Each name that is tried for a value asks for these again.
    arguments: Cache<(usize, Reg), Value>,
    budget: Cell<usize>,
}

impl Memo {
    /// For a stack that has changed. Its functions' code has not.
    pub fn forget_frames(&mut self) {
        *self = Memo {
            bodies: std::mem::take(&mut self.bodies),
            ..Memo::default()
        };
    }
}

/// Traces values in the frames of one stack.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub(crate) space: &'a AddressSpace<'a>,
    pub(crate) stack: &'a Stack,
    callees: Callees<'a>,
    memo: &'a Memo,
}

type Cache<K, V> = RefCell<FxHashMap<K, Option<Rc<V>>>>;
pub(crate) type Traced = Result<Value, Impossible>;

impl<'a> Tracer<'a> {
    /// `memo` must not have been used with another stack.
    pub fn new(space: &'a AddressSpace<'a>, stack: &'a Stack, memo: &'a Memo) -> Self {
        Tracer {
            space,
            stack,
            callees: Callees::new(space, &memo.callees),
            memo,
        }
    }

    /// The code and the stack frame of `frame`, if its function can be decoded.
    pub fn activation(&self, frame: usize) -> Option<Rc<Activation>> {
        if !self.space.cpu.analyses_instructions {
            return None;
        }
        let build =
            || Activation::of_frame(self.space, self.stack, frame, &self.memo.bodies).map(Rc::new);
        let mut known = self.memo.activations.borrow_mut();
        known.entry(frame).or_insert_with(build).clone()
    }

    /// The history of an operand of the instruction that `frame` is at.
    pub fn trace(&self, frame: usize, operand: &Expr, reach: Reach) -> Value {
        self.memo.budget.set(BUDGET);
        self.trace_in(frame, operand, None, reach, 0)
    }

    /// What `frame` received in a register.
    pub fn received(&self, frame: usize, register: Reg) -> Option<Rc<Value>> {
        if let Some(known) = self.memo.arguments.borrow().get(&(frame, register)) {
            return known.clone();
        }
        self.memo.budget.set(BUDGET);
        let callee = self.activation(frame)?;
        // After a tail call, the caller's arguments were another function's.
        let start = callee.graph[Graph::ENTRY].address;
        let entry = self.space.function_entry(self.stack.frames[frame].site());
        if entry.is_some_and(|it| it != start) && !self.space.is_linkage_table(start) {
            return None;
        }
        let value = self
            .passed_to(&callee, &register.into(), None, Reach::Needed(0), 0)
            .map(Rc::new);
        let mut known = self.memo.arguments.borrow_mut();
        known.insert((frame, register), value.clone());
        value
    }

    /// The integer or pointer argument at `index` of `frame`, if the memory that it came from has
    /// not changed since.
    pub fn argument(&self, frame: usize, index: usize) -> Option<u64> {
        let register = *self.space.cpu.arguments.get(index)?;
        let passed = self
            .received(frame, register)
            .and_then(|it| it.presumed(self.space));
        passed.or_else(|| self.kept(frame, register))
    }

    /// An argument that `frame` has copied to a register which calls leave alone.
    fn kept(&self, frame: usize, argument: Reg) -> Option<u64> {
        let activation = self.activation(frame)?;
        let entry = self.space.function_entry(self.stack.frames[frame].site())?;
        if activation.graph[Graph::ENTRY].address != entry {
            return None;
        }
        let on_entry = Birth {
            frame,
            node: None,
            storage: Storage::Register(argument),
        };
        let is_copy = |register: Reg| {
            let value = self.trace(frame, &register.into(), Reach::Frame);
            matches!(value.origin, Origin::Argument) && value.births.contains(&on_entry)
        };
        let mut known = activation.registers.as_ref()?.iter();
        let (_, value) =
            known.find(|&(it, _)| self.space.cpu.callee_saved.contains(it) && is_copy(it))?;
        Some(value)
    }

    pub(crate) fn trace_in(
        &self,
        frame: usize,
        operand: &Expr,
        known: Option<u64>,
        reach: Reach,
        depth: usize,
    ) -> Value {
        let Some(activation) = self.activation(frame) else {
            return self.untraced(frame, operand, Obstacle::Undecoded);
        };
        let value = self.trace_from(&activation, operand, known, reach, depth);
        // An indirect tail call can enter the same function again, with other arguments than its
        // caller's.
        if !activation.graph.is_closed()
            && reach != Reach::Frame
            && value.is_contradicted(self.space)
        {
            return self.trace_from(&activation, operand, known, Reach::Frame, depth);
        }
        value
    }

    fn trace_from(
        &self,
        activation: &Activation,
        operand: &Expr,
        known: Option<u64>,
        reach: Reach,
        depth: usize,
    ) -> Value {
        let frame = activation.frame;
        let is_disturbed = self.is_disturbed(frame);
        let attempt = |evidence| {
            let memory =
                (evidence == Evidence::Everything).then_some(self.space as &dyn cpu::Memory);
            let ending = Ending {
                memory,
                is_disturbed,
                passed: known.map(|known| (operand, known)),
            };
            let context = Context {
                activation,
                evidence,
                ending,
                reach,
                call: None,
            };
            let point = self.point(context, activation.stop, Vec::new(), None, depth)?;
            self.expression(operand, &point)
        };
        let actual = known.or_else(|| operand.evaluate(activation.registers.as_ref()?, self.space));
        // A callee that overruns its frame can change the registers that it saved.
        let agrees = |value: &Value| value.number.zip(actual).is_none_or(|(a, b)| a == b);
        let mut value = attempt(Evidence::Everything)
            .or_else(|_| attempt(Evidence::RegistersOnly))
            .ok()
            .or_else(|| attempt(Evidence::Nothing).ok().filter(agrees))
            .unwrap_or_else(|| self.untraced(frame, operand, Obstacle::Contradicted));
        value.number = known.or(value.number).or(actual);
        value
    }

    /// Whether the frames inside `frame` may have written to memory. A fault's handler does not
    /// count.
    fn is_disturbed(&self, frame: usize) -> bool {
        let inner = self.stack.fault_frame..frame;
        let has_written = |inner: usize| match self.activation(inner) {
            Some(activation) => activation.may_have_written(),
            None => self.space.is_code(self.stack.frames[inner].site()) != Some(false),
        };
        inner.len() > MOST_INNER_FRAMES || inner.rev().any(has_written)
    }

    /// The operand's own shape, for when the function around it tells nothing.
    fn untraced(&self, frame: usize, operand: &Expr, reason: Obstacle) -> Value {
        let part = |expr: &Expr| Box::new(self.untraced(frame, expr, reason));
        let origin = match operand {
            Expr::Constant(_) => Origin::Constant,
            Expr::Load(address, size) => Origin::Load(part(address), *size),
            Expr::Binary(op, left, right) => Origin::Binary(*op, part(left), part(right)),
            _ => Origin::Unknown(reason),
        };
        let state = self.stack.state(self.space, frame);
        let number = state.and_then(|state| operand.evaluate(&state.registers, self.space));
        let mut value = Value::new(origin, number, frame);
        if let Expr::Register(register) = operand {
            value.sightings.push(Sighting {
                frame,
                node: 0,
                storage: Storage::Register(*register),
            });
        }
        value
    }

    pub(crate) fn spend(&self, work: usize) -> bool {
        let left = self.memo.budget.get().saturating_sub(work);
        self.memo.budget.set(left);
        left > 0
    }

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
