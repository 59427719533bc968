//! The backward trace from a value to where it came from. It needs no debug information.
//!
//! `definitions` finds every instruction that can have written a register or a slot, over all
//! paths. `replay` then rules out those that contradict the dump. If more than one is left, the
//! trace says so instead of choosing.

mod activation;
mod body;
mod callees;
mod calls;
mod changes;
mod cleanups;
mod definitions;
mod history;
mod lists;
mod point;
mod pointer;
mod replay;
mod tracer;
mod value;

pub use activation::Activation;
pub use cleanups::{Cleanup, cleanups};
pub use lists::unroll;
pub use point::Reach;
pub use pointer::bases;
pub use tracer::{Memo, Tracer};
pub use value::{Birth, Callee, Obstacle, Origin, Sighting, Storage, Value};
