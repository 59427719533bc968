//! Where a trace starts, and how much of the dump it is held to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cpu::function::Graph;
use cpu::{Expr, Reg};
use rustc_hash::FxHashMap;
use symbols::AddressSpace;
use unwind::Stack;

use crate::body::Bodies;
use crate::callees::{CalleeMemo, Callees};
use crate::point::{Context, Evidence, Reach};
use crate::replay::Ending;
use crate::{Activation, Birth, Obstacle, Origin, Sighting, Storage, Value};

/// The work that one trace may do, in instructions searched.
const BUDGET: usize = 100_000;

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
    pub(crate) callees: Callees<'a>,
    memo: &'a Memo,
}

type Cache<K, V> = RefCell<FxHashMap<K, Option<Rc<V>>>>;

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
}
