//! What is known besides the first line.

use std::path::PathBuf;

use dump::Signal;

use super::{Hang, Party, Subject};

/// One thing that is known of a crash, with its evidence. Functions have their full names.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// Where this faulting address lies.
    Region(u64, Region),
    /// The CPU found the wrong memory tag.
    Tags {
        /// The pointer's.
        pointer: u8,
        /// The memory's, if the dump has it.
        memory: Option<u8>,
    },
    /// This bad pointer is near a fill pattern.
    Poisoned(u64, u32, Poison),
    /// The bad pointer is -1.
    MinusOne,
    /// This bad pointer's bytes are printable.
    Text(u64),
    /// The place that the culprit was loaded from holds something else now.
    Changed {
        /// What it holds.
        now: u64,
        /// Whether there are other threads, and this one has written nothing since.
        may_be_race: bool,
    },
    /// The culprit's value is also in this pointer, by the variables of this function.
    AlsoIn(Subject, Option<String>),
    /// The culprit is a part of this container, which has no elements.
    Empty(String),
    /// The crash is in a destructor that the compiler wrote.
    ImplicitDestructor {
        /// Its class.
        class: String,
        /// The line that the compiler gave it.
        line: u32,
    },
    /// The crash is in the destructor of a local variable.
    DestructorOfLocal {
        /// The variable.
        variable: String,
        /// The function that has it.
        function: String,
        /// The line that declares it, which the compiler gave to the call.
        line: u32,
    },
    /// The dump has only the code just before the fault.
    OnlyAnExcerpt,
    /// The fault is in the handler of a signal that was no fault.
    InHandler {
        /// The handler.
        handler: String,
        /// The function that it interrupted.
        interrupted: Option<String>,
    },
    /// A handler, with this name if it has a frame, ran after the fault.
    HandlerRan(Option<String>, Ending),
    /// There was no signal, and the process exited with this code.
    ExitedWith(u8),
    /// A debugger holds the signal back, and the process has a handler for it.
    MayBeHandled(Signal),
    /// The same, but Rust's runtime sets such a handler in every program.
    HasRustsHandler(Signal),
    /// A debugger holds the signal back, and does not say whether there is a handler.
    HandlerUnknown(Signal),
    /// Another thread is in the handler of a fault of its own.
    OtherFault {
        /// Its id.
        thread: u64,
        /// The fault's signal.
        signal: Signal,
        /// The function that faulted.
        function: Option<String>,
    },
    /// Other threads were running a function that the crashed thread is in.
    SameFunction {
        /// Their ids.
        threads: Vec<u64>,
        /// The function.
        function: String,
        /// What is known to be the same in all of them.
        shared: Option<Shared>,
    },
    /// The process was running its exit handlers, in the thread with this id unless that crashed.
    Exiting(Option<u64>),
    /// The heap has a header that cannot be right.
    BadHeader {
        /// Where it is.
        address: u64,
        /// The block before it.
        below: Option<u64>,
        /// A pointer to that block.
        owner: Option<Subject>,
    },
    /// The free block at this address has a link that cannot be right.
    BadLink(u64, Option<Subject>),
    /// A lock that is held by one who may yet let go.
    Contended {
        /// One that waits for it.
        waiter: Party,
        /// How many do.
        count: usize,
        /// The one that has it.
        holder: Party,
    },
    /// The process was stuck too, besides its crash.
    AlsoHung(Hang),
    /// rustc was running this procedural macro.
    ProcMacro(String),
    /// rustc ran out of stack. One of this many bytes may do.
    LargerRustcStack(u64),
    /// Julia calls a wild pointer a bus error.
    JuliaBusError,
    /// Julia's collector was following references.
    JuliaWasMarking,
}

/// What came of a fault's handler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// It is still running.
    Unfinished,
    /// The dump was made in it, on this signal if the dump records one.
    Dumped(Option<Signal>),
    /// The thread with this id ended the process.
    Delegated(u64),
    /// The process exited with this code.
    Exited(u8),
    /// The process died of the signal with this number.
    Killed(u8),
    /// It had a fault of its own.
    Crashed(Signal),
}

/// Where an address lies.
#[derive(Clone, Debug, PartialEq)]
pub enum Region {
    /// Below the stack, which may be a fiber's.
    BelowStack {
        /// The size of the stack's mapping in bytes.
        size: u64,
        /// Whether it is in the guard page.
        is_in_guard: bool,
    },
    /// In a guard page that lies inside the mapping of a stack.
    GuardInStack,
    /// At this offset of a mapped file that has no such page.
    PastFile(PathBuf, u64),
    /// In a mapping that refused a read, whatever the dump says of it.
    Unreadable,
    /// In this.
    In(Area),
    /// This many bytes past the end of this.
    After(u64, Area),
    /// This many bytes before this.
    Before(u64, Area),
}

/// What a mapping is.
#[derive(Clone, Debug, PartialEq)]
pub enum Area {
    /// A part of this module, with the symbol or the section at the address.
    Module(String, Option<Protection>, Option<String>),
    /// This file.
    File(PathBuf, Option<Protection>),
    /// The stack of the thread with this id.
    Stack(u64),
    /// This many bytes that belong to no file.
    Anonymous(u64, Option<Protection>),
}

/// The most that a mapping allows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the permissions")]
pub enum Protection {
    Inaccessible,
    ReadOnly,
    Writable,
    Executable,
}

/// What a fill pattern is used for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Poison {
    /// By custom, for any memory that must not be used.
    Invalid,
    /// For memory that was not written yet, by this tool or by custom.
    Uninitialised(Option<&'static str>),
    /// For memory that was freed, by this tool or by custom.
    Freed(Option<&'static str>),
}

/// What several calls of one function have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shared {
    /// It is a method, and this is `this` or `self`.
    Object,
    /// The pointer in its first parameter, which has this name. That may be a mere setting.
    Argument(String),
}
