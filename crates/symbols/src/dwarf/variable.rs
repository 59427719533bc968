//! Parameters, locals and globals.

use gimli::AttributeValue;

use super::die::Die;
use super::{EvaluationError, Machine, Piece, Place, Scope, Type};

/// A variable, as seen from one address.
#[derive(Clone)]
pub struct Variable {
    /// Its name. Only [`Scope::parameters`] gives variables where that is empty.
    pub name: String,
    /// Its type.
    pub ty: Type,
    die: Die,
    /// The function or block that declares it.
    block: Die,
    function: Die,
    pc: u64,
    /// The one address where its place is known, if `die` is a twin function's.
    only_at: Option<u64>,
}

impl Variable {
    pub(super) fn new(die: Die, block: &Die, scope: &Scope) -> Option<Variable> {
        Some(Variable {
            name: die.name().unwrap_or_default(),
            ty: Type::of(&die)?,
            die,
            block: block.clone(),
            function: scope.function.clone(),
            pc: scope.pc,
            only_at: None,
        })
    }

    /// The same name and type, in the place that another function's parameter has at `entry`.
    pub(super) fn placed_as(self, die: Die, entry: u64) -> Variable {
        Variable {
            die,
            only_at: Some(entry),
            ..self
        }
    }

    /// A variable outside any function.
    pub(super) fn global(die: Die) -> Option<Variable> {
        Variable::new(die.clone(), &die, &Scope::new(die.clone(), die.clone(), 0))
    }

    /// The address in the binary of a global or a static.
    pub fn fixed_address(&self) -> Option<u64> {
        self.die.fixed_address()
    }

    /// The same variable, seen from another address. A fixed place says nothing outside the
    /// variable's block.
    pub fn at(&self, pc: u64) -> Option<Variable> {
        let is_covered = !self.has_fixed_place() || self.block.covers(pc);
        (is_covered && self.function.covers(pc)).then(|| Variable { pc, ..self.clone() })
    }

    /// The address that it is seen from, in the terms of its DWARF.
    pub fn seen_from(&self) -> u64 {
        self.pc
    }

    /// Whether it is a parameter.
    pub fn is_parameter(&self) -> bool {
        self.die.tag() == gimli::DW_TAG_formal_parameter
    }

    /// Whether the compiler made it up. `this` does not count.
    pub fn is_artificial(&self) -> bool {
        self.name != "this"
            && self
                .die
                .with_origins()
                .any(|die| die.flag(gimli::DW_AT_artificial))
    }

    /// Whether it is a static or thread-local variable that is declared inside a function.
    pub fn is_static(&self) -> bool {
        use gimli::Operation::{Address, AddressIndex, TLS};
        matches!(
            self.die.fixed_location().last(),
            Some(Address { .. } | AddressIndex { .. } | TLS)
        )
    }

    /// The line that declares it.
    pub fn line(&self) -> Option<u32> {
        Some(
            self.die
                .holder_of(gimli::DW_AT_decl_line)?
                .number(gimli::DW_AT_decl_line)? as u32,
        )
    }

    /// Whether it stays in one place, which holds garbage until the program writes to it.
    pub fn has_fixed_place(&self) -> bool {
        self.die
            .raw
            .attr_value(gimli::DW_AT_location)
            .is_some_and(|location| location.exprloc_value().is_some())
    }

    /// Where its bytes are.
    pub fn pieces(&self, machine: &dyn Machine) -> Result<Vec<Piece>, EvaluationError> {
        let is_known = self.only_at.is_none_or(|pc| pc == self.pc);
        if is_known
            && let Some(location) = self.die.expression(gimli::DW_AT_location, self.pc)
            && !location.code.0.is_empty()
        {
            return location.run(machine, None, Some((&self.function, self.pc)));
        }
        let constant = self.constant().filter(|_| is_known);
        let place = constant.map_or(Place::OptimisedOut, Place::Bytes);
        Ok(vec![Piece {
            offset: 0,
            size: None,
            place,
        }])
    }

    fn constant(&self) -> Option<Vec<u8>> {
        let holder = self.die.holder_of(gimli::DW_AT_const_value)?;
        match holder.raw.attr_value(gimli::DW_AT_const_value)? {
            AttributeValue::Block(bytes) => Some(bytes.to_vec()),
            _ => Some(
                holder
                    .number(gimli::DW_AT_const_value)?
                    .to_le_bytes()
                    .into(),
            ),
        }
    }
}
