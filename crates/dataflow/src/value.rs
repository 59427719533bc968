//! Where a value came from.

use cpu::function::{Node, Slot};
use cpu::{Memory, Op, Reg};
use dump::Presence;
use symbols::{AddressSpace, Import};

/// A value and its history. Plain copies are folded in: they only add sightings and steps.
#[derive(Clone, Debug)]
pub struct Value {
    /// What made it.
    pub origin: Origin,
    /// What it was, where the dump proves that.
    pub number: Option<u64>,
    /// Where it was kept, nearest first.
    pub sightings: Vec<Sighting>,
    /// The instructions that made and moved it, nearest first: their frames and addresses.
    pub steps: Vec<(usize, u64)>,
    /// The frame whose code made it.
    pub frame: usize,
    /// Where each frame first had it.
    pub births: Vec<Birth>,
    /// For a load, whether the code certainly stored to the same place afterwards.
    pub is_overwritten: bool,
}

/// Equal for two copies of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Birth {
    /// The frame.
    pub frame: usize,
    /// `None` for the function's entry.
    pub node: Option<Node>,
    /// Where it was.
    pub storage: Storage,
}

/// What made a value.
#[derive(Clone, Debug)]
pub enum Origin {
    /// It is written in an instruction.
    Constant,
    /// An address in a stack frame.
    FrameAddress,
    /// The address that thread-locals are relative to.
    ThreadPointer,
    /// The address of a thread-local of the module at this address, as the dynamic linker gives it.
    ThreadLocal(Import, u64),
    /// So many bytes at an address.
    Load(Box<Value>, u8),
    /// An operation on two others.
    Binary(Op, Box<Value>, Box<Value>),
    /// A call.
    Returned(Box<Callee>),
    /// An argument that was not followed into the caller.
    Argument,
    /// This, moved along by a loop.
    Stepped(Box<Value>),
    /// One of these. The dump does not tell which.
    Either(Vec<Value>),
    /// The same value, one turn of a loop earlier.
    EarlierTurn,
    /// Why the trace stops.
    Unknown(Obstacle),
}

/// Why a trace goes back no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Obstacle {
    #[error("it is too far to follow")]
    TooFar,
    #[error("the bounds of the function are unknown, or it is too large")]
    Undecoded,
    #[error("it comes from an instruction that the trace does not follow")]
    Unmodelled,
    #[error("no known path leads here")]
    NoPath,
    #[error("the code before this is not in the dump")]
    Excerpt,
    #[error("nothing in the function sets it first")]
    Unset,
    #[error("it is part of a call's result")]
    PartOfResult,
    #[error("several paths set it, and the dump does not tell which one ran")]
    SeveralPaths,
    #[error("the code before this gives another value")]
    Contradicted,
}

/// The function whose result a value is.
#[derive(Clone, Debug)]
pub struct Callee {
    /// Where it is.
    pub address: Option<u64>,
    /// Its mangled name.
    pub symbol: Option<String>,
    /// The pointer that an indirect call went through.
    pub pointer: Option<Value>,
    /// For a method of the C++ library, the address of its object.
    pub receiver: Option<u64>,
}

/// Where a value can be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A register.
    Register(Reg),
    /// So many bytes of a stack frame.
    Slot(Slot, u8),
}

/// A value in one place at one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// The frame.
    pub frame: usize,
    /// The instruction.
    pub node: Node,
    /// Where it was.
    pub storage: Storage,
}

impl Value {
    pub(crate) fn new(origin: Origin, number: Option<u64>, frame: usize) -> Value {
        Value {
            origin,
            number,
            sightings: Vec::new(),
            steps: Vec::new(),
            frame,
            births: Vec::new(),
            is_overwritten: false,
        }
    }

    pub(crate) fn born(&mut self, birth: Birth) {
        if self
            .births
            .iter()
            .all(|earlier| earlier.frame != birth.frame)
        {
            self.births.push(birth);
        }
    }

    pub(crate) fn is_earlier_turn(&self) -> bool {
        matches!(self.origin, Origin::EarlierTurn)
    }

    /// Why its history stops with it, if that is short of a real origin.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self.origin {
            Origin::Unknown(obstacle) => Some(obstacle),
            Origin::Either(_) => Some(Obstacle::SeveralPaths),
            _ => None,
        }
    }

    /// Its number, if the code alone fixes it, in one instruction or in several like `adrp` and
    /// `add`.
    pub fn constant(&self) -> Option<u64> {
        match &self.origin {
            Origin::Constant => self.number,
            Origin::Binary(op, left, right) => Some(op.apply(left.constant()?, right.constant()?)),
            _ => None,
        }
    }

    /// Its number, or else what it would be if memory had not changed since.
    pub fn presumed(&self, memory: &dyn Memory) -> Option<u64> {
        self.number.or_else(|| match &self.origin {
            Origin::Load(..) if self.is_overwritten => None,
            Origin::Load(address, size) => memory.integer(address.presumed(memory)?, *size),
            Origin::Binary(op, left, right) => {
                Some(op.apply(left.presumed(memory)?, right.presumed(memory)?))
            }
            _ => None,
        })
    }

    /// The integer that this one was widened from, if any.
    pub fn narrow(&self) -> Option<&Value> {
        match &self.origin {
            Origin::Binary(Op::ZeroExtend | Op::SignExtend, inner, _) => Some(inner),
            _ => None,
        }
    }

    /// Itself, then each integer that it was widened from.
    pub fn widths(&self) -> impl Iterator<Item = &Value> {
        std::iter::successors(Some(self), |value| value.narrow())
    }

    /// Whether one instruction made both. In a loop, they may still come from different turns.
    pub fn is_same_as(&self, other: &Value) -> bool {
        self.widths()
            .flat_map(|own| &own.births)
            .any(|birth| other.widths().any(|other| other.births.contains(birth)))
    }

    /// Whether it is made from a load whose place holds something else, with no store to explain it.
    pub(crate) fn is_contradicted(&self, space: &AddressSpace) -> bool {
        match &self.origin {
            Origin::Binary(_, left, right) => {
                left.is_contradicted(space) || right.is_contradicted(space)
            }
            _ => !self.is_overwritten && self.overwritten_by(space).is_some(),
        }
    }

    /// For a load, what its place holds now, if that is something else. `Some(None)` if it is gone
    /// or unknown.
    pub fn overwritten_by(&self, space: &AddressSpace) -> Option<Option<u64>> {
        let Origin::Load(address, size) = &self.origin else {
            return None;
        };
        if self.is_overwritten && self.number.zip(address.number).is_none() {
            return Some(None);
        }
        let address = address.presumed(space)?;
        match space.integer(address, *size) {
            Some(now) => self
                .number
                .is_some_and(|then| then != now)
                .then_some(Some(now)),
            None => {
                matches!(space.dump.mappings.presence(address), Presence::Unmapped).then_some(None)
            }
        }
    }
}
