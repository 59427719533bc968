//! Types and globals, found by their qualified names in any unit of a binary.

use std::sync::{Arc, Mutex};

use names::Language;
use rustc_hash::FxHashMap;

use super::die::Die;
use super::nesting::ANONYMOUS;
use super::unit::Unit;
use super::{Scope, Type, Variable};
use crate::{Binary, lock};

/// Why a name led to nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    /// Every unit was searched.
    #[error("no unit defines it")]
    NotFound,
    /// The search stopped after this many bytes of units.
    #[error("the first {} MiB of debug information do not settle it", .0 >> 20)]
    PastLimit(usize),
    /// Choosing one would be a guess.
    #[error("it has several definitions, which disagree")]
    Ambiguous,
}

/// What searches for types have come to, by name and limit.
#[derive(Default)]
pub(crate) struct FoundTypes(Mutex<FxHashMap<(String, usize), Result<Type, LookupError>>>);

impl Binary {
    /// The struct, class or union with a name such as `app::net::Config`, in the first `limit`
    /// bytes of units.
    pub fn type_named(&self, name: &str, limit: usize) -> Result<Type, LookupError> {
        let mut known = lock(&self.found_types.0);
        let found = known.entry((name.into(), limit));
        found
            .or_insert_with(|| self.search_type(name, limit))
            .clone()
    }

    fn search_type(&self, name: &str, limit: usize) -> Result<Type, LookupError> {
        let mut definitions = Vec::new();
        let mut searched = 0;
        for unit in self.units() {
            searched += unit.raw.header.length_including_self();
            if searched > limit {
                // Only C lets each unit have a type of its own under one name.
                let found = agreed(definitions).map_err(|error| error.stopped_at(limit))?;
                if found.language() == Some(Language::C) {
                    return Err(LookupError::PastLimit(limit));
                }
                return Ok(found);
            }
            definitions.extend(unit.records_named(name));
        }
        agreed(definitions)
    }

    /// The definition of a type that its unit only declares. C++ compilers describe a class only
    /// where its constructor or its vtable is.
    pub fn definition(&self, declared: &Type, limit: usize) -> Result<Type, LookupError> {
        let declaration = declared.bare().ok_or(LookupError::NotFound)?;
        let path = declaration.path().ok_or(LookupError::NotFound)?;
        let name = path.join("::");
        let is_private = |part: &String| part == ANONYMOUS || part.ends_with("()");
        let is_shared = !path.iter().any(is_private);
        // The limit holds for its own unit too.
        if is_shared && declaration.unit.raw.header.length_including_self() > limit {
            return self.type_named(&name, limit);
        }
        match agreed(declaration.unit.records_named(&name)) {
            Err(LookupError::NotFound) if is_shared => self.type_named(&name, limit),
            own => own,
        }
    }

    /// The variable with a qualified name and a fixed address. Every unit is searched.
    pub fn global_named(&self, name: &str) -> Result<Variable, LookupError> {
        let mut found = self.units().flat_map(|unit| unit.globals_named(name));
        let first = found.next().ok_or(LookupError::NotFound)?;
        // Each unit that uses an inline variable describes it. Two statics are two variables.
        if found.any(|other| other.fixed_address() != first.fixed_address()) {
            return Err(LookupError::Ambiguous);
        }
        Variable::global(first).ok_or(LookupError::NotFound)
    }

    /// The variables outside functions, in order of address. Every unit is read.
    pub fn globals(&self) -> Vec<Variable> {
        let entries = self
            .units()
            .flat_map(|unit| Vec::from_iter(unit.placed_variables()));
        let mut globals = Vec::from_iter(entries.filter_map(Variable::global));
        globals.sort_by_cached_key(Variable::fixed_address);
        globals.dedup_by_key(|global| global.fixed_address());
        globals
    }
}

impl Scope {
    /// [`Binary::type_named`], in just the units that declare what this function uses.
    pub fn type_named(&self, name: &str) -> Result<Type, LookupError> {
        agreed(self.units().flat_map(|unit| unit.records_named(name)))
    }

    /// [`Binary::global_named`], in the same units.
    pub fn global_named(&self, name: &str) -> Result<Variable, LookupError> {
        let found = self.units().find_map(|unit| unit.globals_named(name).pop());
        found
            .and_then(Variable::global)
            .ok_or(LookupError::NotFound)
    }
}

impl LookupError {
    fn stopped_at(self, limit: usize) -> LookupError {
        match self {
            LookupError::NotFound => LookupError::PastLimit(limit),
            other => other,
        }
    }
}

impl Unit {
    fn records_named(self: &Arc<Self>, name: &str) -> Vec<Die> {
        with_path(self.records(last_part(name)), name)
    }

    fn globals_named(self: &Arc<Self>, name: &str) -> Vec<Die> {
        let own = last_part(name);
        let named = |die: &Die| die.name().is_some_and(|name| name == own);
        with_path(self.placed_variables().filter(named), name)
    }
}

fn with_path(entries: impl Iterator<Item = Die>, name: &str) -> Vec<Die> {
    let has_path = |die: &Die| die.path().is_some_and(|path| path.join("::") == name);
    entries.filter(has_path).collect()
}

/// `Map<a::B>` for `app::Map<a::B>`.
fn last_part(name: &str) -> &str {
    let (mut start, mut depth) = (0, 0);
    for (at, character) in name.char_indices() {
        match character {
            '<' | '(' => depth += 1,
            // In `fn() -> T`, it closes nothing.
            '>' | ')' if !name[..at].ends_with('-') => depth -= 1,
            ':' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    &name[start..]
}

/// The first definition, if the others say the same.
fn agreed(definitions: impl IntoIterator<Item = Die>) -> Result<Type, LookupError> {
    let layout = |ty: &Type| {
        let members = ty.read_members().into_iter();
        let members = members.map(|it| (it.ty.name(Language::Cpp), it.name, it.offset, it.bits));
        (ty.size(), members.collect::<Vec<_>>())
    };
    let mut types = definitions.into_iter().map(Type::new);
    let first = types.next().ok_or(LookupError::NotFound)?;
    let expected = layout(&first);
    if types.any(|other| layout(&other) != expected) {
        return Err(LookupError::Ambiguous);
    }
    Ok(first)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_split_outside_its_arguments() {
        for (name, last) in [
            ("config", "config"),
            ("app::net::Config", "Config"),
            ("app::Map<a::B, c::D<e::F> >", "Map<a::B, c::D<e::F> >"),
            ("app::Map<a::B>::Node", "Node"),
            ("app::Hook<fn() -> a::B>::Slot", "Slot"),
        ] {
            assert_eq!(super::last_part(name), last);
        }
    }
}
