//! The object that an address lies in: what a named pointer points to, a local, a global or a
//! thread-local.

use cpu::Op;
use dataflow::{Origin, Value};
use symbols::dwarf::Place;
use symbols::{Import, Symbol};

use super::local::Local;
use super::named::Named;
use super::namer::Namer;
use super::offset::Offset;
use super::term::Term;

/// How many additions an address is followed through.
const MOST_ADDITIONS: usize = 8;

impl Namer<'_> {
    /// The names of the `size` bytes at `address`.
    pub(super) fn stored_at(&self, address: &Value, size: u64) -> Vec<Named> {
        let mut names = self.relative_to(address, &Offset::default(), size, 0);
        if !names
            .iter()
            .any(|it| !it.is_owner() && (self.line.is_none() || self.is_on_line(it)))
        {
            names.extend(self.aliases(address, size));
        }
        names
    }

    fn relative_to<'v>(
        &self,
        base: &'v Value,
        offset: &Offset<'v>,
        size: u64,
        depth: usize,
    ) -> Vec<Named> {
        let mut found = Vec::new();
        for pointer in self.current(base).iter() {
            found.extend(self.through(pointer, offset, Some(size)));
        }
        if depth == MOST_ADDITIONS {
            return found;
        }
        let further = |base, offset: Offset<'v>| self.relative_to(base, &offset, size, depth + 1);
        let in_object = match &base.origin {
            _ if base.frame > self.real => self.in_local(base, offset, size),
            // Which side is the pointer is for the types to say.
            Origin::Binary(Op::Add, left, right) => {
                found.extend(further(left, self.added(offset, right, 1)));
                Some(further(right, self.added(offset, left, 1)))
            }
            Origin::Binary(Op::Subtract, left, right) => {
                Some(further(left, self.added(offset, right, u64::MAX)))
            }
            Origin::Stepped(start) => match (base.number, start.presumed(self.space)) {
                (Some(now), Some(then)) => {
                    Some(further(start, offset.stepped(now.wrapping_sub(then))))
                }
                _ => None,
            },
            _ if let Some(address) = base.constant() => self.in_global(address, offset, size),
            Origin::ThreadPointer => self.in_thread_block(offset, size),
            Origin::ThreadLocal(import, slot) => self.in_thread_local(import, *slot, offset, size),
            _ if let Some(slot) = self.offset_table_slot(base) => {
                let address = self.space.pointer(slot);
                address.and_then(|address| self.in_global(address, offset, size))
            }
            _ => self.in_local(base, offset, size),
        };
        found.extend(in_object.unwrap_or_default());
        found
    }

    /// The slot of the global offset table that a value was loaded from.
    fn offset_table_slot(&self, value: &Value) -> Option<u64> {
        let Origin::Load(slot, _) = &value.origin else {
            return None;
        };
        slot.constant().filter(|&it| self.space.is_offset_table(it))
    }

    /// A variable in this frame, or a large argument that the caller passed by its address.
    fn in_local(&self, base: &Value, offset: &Offset, size: u64) -> Option<Vec<Named>> {
        let address = base.number?;
        let is_own_frame = matches!(base.origin, Origin::FrameAddress) && base.frame == self.real;
        let offset_in = |local: &Local| {
            self.pieces(local).iter().find_map(|piece| {
                let Place::Address(start) = piece.place else {
                    return None;
                };
                let into = address.wrapping_sub(start);
                let is_inside = into.wrapping_add(offset.likeliest())
                    < piece.size.or(local.variable.ty.size())?;
                let is_passed = into == 0 && local.variable.is_parameter();
                (is_inside && (is_own_frame || is_passed)).then(|| piece.offset.wrapping_add(into))
            })
        };
        let mut names = Vec::new();
        for local in &self.locals {
            if let Some(into) = offset_in(local) {
                names.extend(self.inside(&self.whole(local), &offset.plus(into), Some(size)));
            }
        }
        Some(names)
    }

    fn in_global(&self, base: u64, offset: &Offset, size: u64) -> Option<Vec<Named>> {
        let space = self.space;
        space.module_at(base)?;
        let symbol = space
            .symbol_at(base.wrapping_add(offset.likeliest()))
            .filter(|it| !it.range.is_empty())?;
        let start = symbol.range.start;
        // An address identifies a variable only in the module whose DWARF we are reading.
        let mut in_file = None;
        if space.module_base(start) == space.module_base(self.frame.real().site()) {
            in_file = space.binary_at(start).map(|(_, in_file)| in_file);
        }
        self.in_symbol(
            &symbol,
            in_file,
            &offset.plus(base.wrapping_sub(start)),
            size,
        )
    }

    fn in_symbol(
        &self,
        symbol: &Symbol,
        in_file: Option<u64>,
        offset: &Offset,
        size: u64,
    ) -> Option<Vec<Named>> {
        let declared = self
            .scopes
            .first()
            .and_then(|it| it.global(&symbol.name, in_file));
        let Some((mut name, ty)) = declared else {
            // Without a type, only the whole variable has a name.
            if !offset.is_zero() || symbol.range.end - symbol.range.start != size {
                return None;
            }
            let name = Term::Name(names::demangle(&symbol.name));
            return Some(vec![Named::new(name, None, self.language)]);
        };
        // An inlined function can read a global whose name a local hides.
        let hides = |local: &Local| local.variable.name == name && !local.variable.is_static();
        if self.locals.iter().any(hides) {
            name.insert_str(0, "::");
        }
        let global = Named::new(Term::Name(name), Some(ty), self.language);
        Some(self.inside(&global, offset, Some(size)))
    }

    /// Relative to the thread pointer: an offset that the linker fixed, or one that is read from
    /// the offset table.
    fn in_thread_block(&self, offset: &Offset, size: u64) -> Option<Vec<Named>> {
        let imported = offset.take_term(|term| {
            if let Origin::ThreadLocal(import, slot) = &term.origin {
                return Some((import.clone(), *slot));
            }
            let slot = self.offset_table_slot(term)?;
            Some((self.space.import_at(slot)?, slot))
        });
        if let Some(((import, slot), rest)) = imported {
            return self.in_thread_local(&import, slot, &rest, size);
        }
        let main = self.space.main_module()?;
        let block = self.space.binary(main)?.0.thread_block_offset()?;
        let in_block = offset.plus(block.wrapping_neg());
        self.in_thread_local(
            &Import::OwnThreadLocal(0),
            main.range.start,
            &in_block,
            size,
        )
    }

    /// `module` is any address in the module that refers to the thread-local.
    fn in_thread_local(
        &self,
        import: &Import,
        module: u64,
        offset: &Offset,
        size: u64,
    ) -> Option<Vec<Named>> {
        let (binary, _) = self.space.binary_at(module)?;
        match import {
            Import::OwnThreadLocal(start) => {
                let symbol = binary.thread_local_at(start.wrapping_add(offset.likeliest()))?;
                let inside = offset.plus(start.wrapping_sub(symbol.range.start));
                self.in_symbol(&symbol, None, &inside, size)
            }
            Import::ThreadLocal(name) => {
                let elsewhere = Symbol {
                    name: name.clone(),
                    range: 0..0,
                };
                self.in_symbol(
                    &binary.symbol_named(name).unwrap_or(elsewhere),
                    None,
                    offset,
                    size,
                )
            }
            Import::Address(_) => None,
        }
    }
}
