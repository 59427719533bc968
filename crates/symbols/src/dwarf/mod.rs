//! DWARF 2 to 5, read a unit at a time: only the units that hold frames are inflated and parsed.

mod assembly;
mod code_unit;
mod debug_info;
mod debug_map;
mod declarations;
mod die;
mod expression;
mod file;
mod gdb_index;
mod lines;
mod lookup;
mod members;
mod nesting;
mod placement;
mod range_index;
mod root;
mod scan;
mod scope;
mod spelling;
mod split;
mod split_types;
mod supplement;
mod twins;
mod types;
mod unit;
mod unit_ranges;
mod variable;

use std::sync::Arc;

pub use debug_info::DebugInfo;
pub(crate) use debug_map::DebugMap;
pub use expression::{EvaluationError, Expression, Machine, Piece, Place};
pub(crate) use lookup::FoundTypes;
pub use lookup::LookupError;
pub use members::{Member, Variant};
pub use scope::Scope;
pub(crate) use twins::Definition;
pub use types::{Encoding, Shape, Type};
pub use variable::Variable;

impl crate::Binary {
    /// The units of its own DWARF, or of the object files that its debug map names.
    fn units(&self) -> impl Iterator<Item = Arc<unit::Unit>> {
        let objects = self.debug_map().into_iter().flat_map(DebugMap::all);
        self.debug_info()
            .into_iter()
            .chain(objects)
            .flat_map(DebugInfo::units)
    }
}
