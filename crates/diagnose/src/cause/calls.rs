//! What a function on the stack passed to a library.

use dataflow::{Reach, Value};
use symbols::Import;

use super::Inquest;

/// How many frames of libraries are looked through.
const DEEPEST: usize = 24;

/// A call in progress.
pub(super) struct Call {
    /// The caller's real frame.
    real: usize,
    /// The callee, as a report calls it.
    pub title: &'static str,
}

impl Inquest<'_, '_> {
    /// The outermost call, up to the frame to blame's own, to one of these functions. Each has its
    /// title, and the symbols that it goes by.
    pub(super) fn call_to(&self, functions: &[(&'static str, &[&str])]) -> Option<Call> {
        let first = self.case.fault.frame + 1;
        let last = self.case.blamed?.position.real.min(first + DEEPEST);
        (first..=last).rev().find_map(|real| {
            let symbol = self.callee(real)?;
            let symbol = symbol.split('@').next()?;
            let path = names::demangle(symbol);
            let (title, _) = functions
                .iter()
                .find(|(_, symbols)| symbols.contains(&symbol) || symbols.contains(&&*path))?;
            Some(Call { real, title })
        })
    }

    /// libc picks one of several versions of a string function, and only the import names it.
    fn callee(&self, real: usize) -> Option<String> {
        let space = self.space;
        let (call, destination) = self.case.stack.call(space, real)?;
        let slot = match call.target()? {
            cpu::Expr::Load(slot, _) => slot.constant(),
            target => target.constant().and_then(|it| space.through_stub(it).1),
        };
        if let Some(Import::Address(name)) = slot.and_then(|it| space.import_at(it)) {
            return Some(name);
        }
        let entry = call
            .target()?
            .constant()
            .filter(|_| slot.is_none())
            .or(destination)?;
        space
            .symbol_at(entry)
            .filter(|it| it.range.start == entry)
            .map(|it| it.name)
    }

    /// The history of the argument at `index`.
    pub(super) fn argument(&self, call: &Call, index: usize) -> Option<Value> {
        let register = *self.space.cpu.arguments.get(index)?;
        let tracer = self.case.thread.tracer();
        let mut value = tracer.trace(
            call.real,
            &register.into(),
            Reach::Callers(self.case.blamed?.position.real),
        );
        // The callee may have kept it where the caller has not.
        value.number = value
            .number
            .or_else(|| tracer.received(call.real - 1, register)?.number);
        Some(value)
    }
}
