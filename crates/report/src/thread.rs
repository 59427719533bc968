//! Threads and their stacks.

use names::Language;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Address, FoundBy, Role, WaitKind, records};

records! {
    /// One thread.
    pub struct Thread {
        /// Its id.
        pub id: u64,
        /// Its name, where the dump keeps one.
        pub name: Option<String>,
        /// Innermost first. A cycle that repeats four times or more appears once.
        pub frames: Vec<Frame>,
        /// The runs of `frames` that repeat.
        pub cycles: Vec<Cycle>,
        /// The middle of a very deep stack that does not repeat.
        pub gap: Option<Gap>,
        /// How many frames there are unfolded, inlined ones included.
        pub frame_count: u64,
        /// Why the stack ends before the thread's first function, if it does.
        pub stopped: Option<String>,
        /// What it is waiting for. Null if it is running, or that is unknown.
        pub waiting: Option<Waiting>,
    }

    /// What a thread or a task is waiting for.
    pub struct Waiting {
        /// The kind of thing.
        pub on: WaitKind,
        /// Where that is. For a condition, it is a word inside it.
        pub address: Option<Address>,
        /// Its name in the source, or else its symbol.
        pub expression: Option<String>,
        /// The id of the thread or the task that holds it, or whose end is waited for.
        pub owner: Option<u64>,
        /// Whether a wait on a lock, a condition or a thread has a time limit.
        pub timed: bool,
    }

    /// A real or an inlined call.
    pub struct Frame {
        /// The program counter, or the return address unadjusted.
        pub address: Option<Address>,
        /// The file name of its module.
        pub module: Option<String>,
        /// The distance of `address` from that module's base.
        pub offset: Option<Address>,
        /// Its demangled name.
        pub function: Option<String>,
        /// Its source file.
        pub file: Option<String>,
        /// Its line.
        pub line: Option<u32>,
        /// `python` for an interpreter's frame, which stands among the native ones in call order.
        pub language: Option<String>,
        /// Whether it was inlined into the next frame.
        pub inlined: bool,
        /// How it was found.
        pub found_by: FoundBy,
        /// Whose code it is.
        pub role: Role,
        /// Given for the first frames of the crashed thread whose role is `program`.
        pub arguments: Vec<Variable>,
        /// Given for the blamed frame.
        pub locals: Vec<Variable>,
    }

    /// An argument or a local variable.
    pub struct Variable {
        /// Its name.
        pub name: String,
        /// Its type.
        pub r#type: String,
        /// Its value as source would spell it, or null where there is none to show.
        pub value: Option<String>,
        /// Whether the value is null because the compiler kept none.
        pub optimised_out: bool,
        /// Why the value is null, unless it is optimised out or the dump lacks its memory.
        pub unreadable: Option<String>,
    }

    /// Frames that appear once and occur several times in a row.
    pub struct Cycle {
        /// The index of the first.
        pub start: usize,
        /// How many frames one turn has.
        pub length: usize,
        /// How many turns there are.
        pub count: u64,
    }

    /// Frames that were left out.
    pub struct Gap {
        /// The index of the first frame after them.
        pub start: usize,
        /// How many there are.
        pub count: u64,
    }
}

impl Frame {
    /// Whether it is a call of a Python function.
    pub(crate) fn is_python(&self) -> bool {
        self.language.as_deref() == Some("python")
    }
    /// Whether it is a method of Julia's, whose argument types are written `(::Int64)`.
    pub fn is_julia_method(&self) -> bool {
        self.file.as_deref().and_then(Language::of_file) == Some(Language::Julia)
            || self.function.as_deref().is_some_and(names::has_julia_types)
    }
}
