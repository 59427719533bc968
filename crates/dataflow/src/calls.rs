//! Where a trace crosses from one function to another: arguments and results.

use cpu::function::{Anchor, Graph};
use cpu::{Expr, Op};
use names::{Class, Function, Language};
use symbols::Import;

use crate::history::{DEEPEST, Traced};
use crate::point::{Context, Evidence, Point};
use crate::{Activation, Callee, Obstacle, Origin, Reach, Storage, Tracer, Value};

/// What a step into another function counts as, against the depth of a trace.
const DEPTH_OF_CALL: usize = 4;

impl Tracer<'_> {
    /// What was in a register or slot when the function was entered.
    pub(crate) fn on_entry(&self, storage: Storage, at: &Point) -> Traced {
        let Context {
            activation,
            call,
            reach,
            ..
        } = at.context;
        let cpu = activation.cpu;
        let unknown = |reason| Value::new(Origin::Unknown(reason), None, activation.frame);
        let in_frame = |offset: i64, size| {
            Expr::Load(
                Box::new(Expr::from(cpu.sp).with(Op::Add, offset as u64)),
                size,
            )
        };
        let (own, callers) = match storage {
            _ if activation.is_excerpt => {
                return Ok(unknown(Obstacle::Excerpt));
            }
            Storage::Register(register) if cpu.arguments.contains(&register) => {
                (register.into(), register.into())
            }
            Storage::Slot(slot, size)
                if slot.anchor == Anchor::Entry && slot.offset >= cpu.pushed_by_call() as i64 =>
            {
                (
                    in_frame(slot.offset, size),
                    in_frame(slot.offset - cpu.pushed_by_call() as i64, size),
                )
            }
            _ => return Ok(unknown(Obstacle::Unset)),
        };
        if let Some(call) = call {
            return self.expression(&callers, call);
        }
        let known = at.ask(&own, None)?.number;
        let is_followed = match reach {
            Reach::Frame => false,
            Reach::Needed(frame) => known.is_none() || activation.frame < frame,
            Reach::Callers(_) => true,
        };
        let passed = if is_followed {
            self.passed_to(activation, &callers, known, reach, at.depth + DEPTH_OF_CALL)
        } else {
            None
        };
        let value = passed.unwrap_or_else(|| Value::new(Origin::Argument, None, activation.frame));
        Ok(Value {
            number: at.ask(&own, value.number)?.number,
            ..value
        })
    }

    /// An operand of the caller's call, if that call is known to lead to this function's entry.
    pub(crate) fn passed_to(
        &self,
        callee: &Activation,
        operand: &Expr,
        known: Option<u64>,
        reach: Reach,
        depth: usize,
    ) -> Option<Value> {
        let (space, caller) = (self.space, callee.frame + 1);
        if callee.is_excerpt || depth > DEEPEST {
            return None;
        }
        let (call, target) = self.stack.call(space, caller)?;
        let entry = callee.graph[Graph::ENTRY].address;
        // Had another function jumped here, the registers would be that one's.
        let is_confirmed = callee.is_entry_confirmed
            || self
                .trace_in(caller, call.target()?, None, Reach::Frame, depth)
                .presumed(space)
                == Some(entry)
            || target.is_some_and(|target| space.is_stub_for(target, entry));
        is_confirmed.then(|| self.trace_in(caller, operand, known, reach, depth))
    }

    /// What the call at `at` left in a result register.
    pub(crate) fn returned(&self, storage: Storage, at: &Point) -> Traced {
        let (space, activation) = (self.space, at.context.activation);
        let (graph, cpu) = (&activation.graph, activation.cpu);
        let new = |origin| Value::new(origin, None, activation.frame);
        let fixed = graph
            .fixed_target(at.node, space)
            .map(|target| space.through_stub(target));
        let pointer = match (fixed, graph[at.node].target()) {
            (None, Some(target)) => Some(self.expression(target, at)?),
            _ => None,
        };
        let address = fixed
            .map(|(address, _)| address)
            .or(pointer.as_ref().and_then(|pointer| pointer.number));
        let slot = fixed
            .and_then(|(_, slot)| slot)
            .or(graph.target_slot(at.node));
        let mut symbol = address.and_then(|address| Some(space.symbol_at(address)?.name));
        // libc's string functions are chosen at load time, and only the import has the name that
        // was called.
        let is_private =
            |name: &String| name.starts_with('_') && Language::of_symbol(name).is_none();
        if let Some(slot) = slot
            && symbol.as_ref().is_none_or(is_private)
        {
            match space.import_at(slot) {
                Some(Import::Address(name)) => symbol = Some(name),
                Some(thread_local) => return Ok(new(Origin::ThreadLocal(thread_local, slot))),
                None => {}
            }
        }
        if symbol.as_deref() == Some("__tls_get_addr")
            && let Some(slot) = self.expression(&cpu.arguments[0].into(), at)?.constant()
            && let Some(thread_local) = space.import_at(slot)
        {
            return Ok(new(Origin::ThreadLocal(thread_local, slot)));
        }
        let standard = address.filter(|&it| self.standard_language(it).is_some());
        if let Some(value) = standard.and_then(|it| self.through_accessor(it, storage, at)) {
            return Ok(value);
        }
        if storage != Storage::Register(cpu.results[0]) {
            return Ok(new(Origin::Unknown(Obstacle::PartOfResult)));
        }
        let mut receiver = None;
        if standard.is_some_and(|it| self.standard_language(it) == Some(Language::Cpp)) {
            receiver = self
                .expression(&cpu.arguments[0].into(), at)?
                .presumed(space);
        }
        Ok(new(Origin::Returned(Box::new(Callee {
            address,
            symbol,
            pointer,
            receiver,
        }))))
    }

    /// The language of the function at `entry`, if it is the C++ or the Rust library's.
    fn standard_language(&self, entry: u64) -> Option<Language> {
        let space = self.space;
        let real = space.locate(entry).pop()?;
        let module = space.module_at(entry).map(|module| module.name());
        let function = Function::new(
            real.function.as_deref(),
            real.file.as_deref(),
            real.language,
            module.as_deref(),
        );
        match real.language {
            Some(Language::Cpp | Language::Rust)
                if function.is_in(Class::Cpp) || function.is_in(Class::Rust) =>
            {
                real.language
            }
            _ => None,
        }
    }

    /// Unoptimised code calls `unique_ptr::operator->` and `Vec::index`. Their results are traced
    /// as if inlined.
    fn through_accessor(&self, entry: u64, storage: Storage, at: &Point) -> Option<Value> {
        let space = self.space;
        let callee = Activation::of_callee(space, entry, at.context.activation.frame)?;
        self.spend(callee.graph.len());
        let context = Context {
            activation: &callee,
            evidence: Evidence::Nothing,
            call: Some(at),
            ..at.context
        };
        let value = self
            .storage(
                storage,
                &self
                    .point(context, callee.stop, Vec::new(), None, at.depth)
                    .ok()?,
            )
            .ok()?;
        is_plain_access(&value).then_some(value)
    }
}

/// Whether the callee did nothing but load and add, starting from what its caller passed.
fn is_plain_access(value: &Value) -> bool {
    !value.sightings.is_empty()
        || match &value.origin {
            Origin::Load(address, _) => is_plain_access(address),
            Origin::Binary(_, left, right) => {
                is_plain_access(left) && (is_plain_access(right) || right.constant().is_some())
            }
            _ => false,
        }
}
