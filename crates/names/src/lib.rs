//! The names of functions and libraries: demangled, taken apart, shortened, and known as a
//! runtime's. It works on text alone, so a dump, a log and a saved report get the same answers.

mod apple;
mod demangle;
mod function;
mod julia;
mod language;
mod library;
mod path;
mod rules;
mod short;

pub use demangle::{demangle, demangle_type, demangled};
pub use function::{Circumstance, Function};
pub use julia::{has_julia_types, julia_function, julia_path};
pub use language::Language;
pub use library::{library_name, module_stem};
pub use path::{own_name, path};
pub use rules::Class;
pub use short::{clipped, file_name, short_name};

/// The most bytes of a function's or a source file's name that are kept.
pub const LONGEST_NAME: usize = 64 << 10;
