//! Collecting a value's true names.

use std::rc::Rc;

use dataflow::{Callee, Origin, Value};
use symbols::dwarf::{Shape, Type};

use super::named::Named;
use super::namer::Namer;
use super::term::Term;

/// More candidates than this for one value add nothing.
const MOST_CANDIDATES: usize = 12;

impl Namer<'_> {
    /// The names that are still true. Once `queue->head` has been incremented, it no longer names
    /// the old index.
    pub(super) fn current(&self, value: &Value) -> Rc<[Named]> {
        if value
            .widths()
            .any(|it| it.overwritten_by(self.space).is_some())
        {
            value
                .widths()
                .flat_map(|it| self.variables_holding(it))
                .collect()
        } else {
            self.candidates(value)
        }
    }

    pub(super) fn candidates(&self, value: &Value) -> Rc<[Named]> {
        if let Some(known) = self.known.borrow().get(&std::ptr::from_ref(value)) {
            return known.clone();
        }
        let mut found = self.variables_holding(value);
        // What a caller computed has no name here, other than the parameter's.
        if value.frame <= self.real {
            found.extend(self.by_origin(value));
        }
        if let Some(narrow) = value.narrow() {
            found.extend_from_slice(&self.candidates(narrow));
        }
        let mut distinct: Vec<Named> = Vec::new();
        for named in found {
            if distinct.len() < MOST_CANDIDATES && distinct.iter().all(|it| it.term != named.term) {
                distinct.push(named);
            }
        }
        let distinct: Rc<[Named]> = distinct.into();
        self.known.borrow_mut().insert(value, distinct.clone());
        distinct
    }

    fn by_origin(&self, value: &Value) -> Vec<Named> {
        match &value.origin {
            Origin::Load(address, size) => self.stored_at(address, (*size).into()),
            Origin::Returned(callee) => Vec::from_iter(self.result_of(callee)),
            // A name that every possibility has is true whichever it was.
            Origin::Either(alternatives) => {
                let mut shared = self.candidates(&alternatives[0]).to_vec();
                for value in &alternatives[1..] {
                    shared
                        .retain(|named| self.current(value).iter().any(|it| it.term == named.term));
                }
                shared
            }
            _ => Vec::new(),
        }
    }

    fn result_of(&self, callee: &Callee) -> Option<Named> {
        let pointer = callee.pointer.as_ref().and_then(|it| self.name(it));
        if let Some(function) = &pointer
            && let Some(target) = function.pointee.as_ref().and_then(|it| it.target.as_ref())
            && let Shape::Function(result) = target.shape()
        {
            return Some(self.part(
                function,
                Term::Call(Box::new(function.term.clone())),
                &result?,
            ));
        }
        let Some(symbol) = &callee.symbol else {
            // Without DWARF, a global pointer to a function still has its symbol.
            let global = pointer.filter(|it| matches!(it.term, Term::Name(_)))?;
            let call = Term::Call(Box::new(global.term));
            return Some(Named::new(call, None, self.language));
        };
        let call = Term::Call(Box::new(Term::Name(names::short_name(&names::demangle(
            symbol,
        )))));
        let declared = self
            .scopes
            .first()
            .and_then(|scope| scope.result_of(symbol));
        match declared.map(Some).or_else(|| self.defined_result(callee)) {
            Some(Some(result)) => {
                let named = Named::new(call, Some(result), self.language);
                self.parts_at(&named, 0).into_iter().next()
            }
            // It returns nothing, so the register only happened to survive the call.
            Some(None) => None,
            None => Some(Named::new(call, None, self.language)),
        }
    }

    /// What the callee's own debug information says that it returns, if it has any.
    fn defined_result(&self, callee: &Callee) -> Option<Option<Type>> {
        let (binary, in_file) = self.space.binary_at(callee.address?)?;
        Some(binary.scopes(in_file).pop()?.return_type())
    }
}
