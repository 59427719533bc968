//! The enumerations of the JSON. Each keeps a value from a later release as `Other`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! vocabularies {
    ($($(#[$about:meta])* $name:ident { $($variants:tt)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name {
            $($variants)*
            /// A value that a later release added. Do not match on its text: it will have a variant
            /// of its own there.
            #[serde(untagged)]
            Other(String),
        }
    )*};
}

vocabularies! {
    /// What went wrong.
    Kind {
        /// The pointer was below 4096 before any offset or index was added.
        NullDereference,
        /// Control went to null.
        NullCall,
        /// Control went to other memory that is not code.
        BadJump,
        /// The address is outside what the CPU can map.
        NonCanonicalAddress,
        /// Nothing is mapped at the address.
        UnmappedAddress,
        /// The mapping forbids the access.
        ProtectionViolation,
        /// The mapped file is shorter than its mapping.
        PastEndOfFile,
        /// The instruction needs an aligned address.
        MisalignedAccess,
        /// The pointer's memory tag is not that of the memory.
        TagMismatch,
        /// The thread ran off its stack.
        StackOverflow,
        /// Integer division by zero.
        DivideByZero,
        /// The quotient of an integer division does not fit.
        DivideOverflow,
        /// A deliberate trap.
        Trap,
        /// An instruction that the CPU lacks or forbids.
        IllegalInstruction,
        /// An abort by a failed assertion.
        AssertionFailure,
        /// An abort by the allocator.
        HeapCorruption,
        /// An abort by the stack protector.
        StackSmashing,
        /// An abort by a C++ exception that nothing caught.
        UncaughtException,
        /// An abort by a Rust panic.
        RustPanic,
        /// Any other abort.
        Abort,
        /// A signal that no instruction raised.
        Killed,
        /// A snapshot of a running process.
        NoCrash,
        /// There is not enough evidence.
        #[default]
        Unknown,
    }

    /// Why a crash happened.
    CauseKind {
        /// The bad value was read from a block that is free, or the access was to one.
        #[default]
        UseAfterFree,
        /// What was passed to `free` is free already.
        DoubleFree,
        /// What was passed to `free` starts no block.
        InvalidFree,
        /// One run of bytes leads from a buffer over the damaged place.
        BufferOverflow,
        /// The memory cannot be the type that the pointer says.
        WrongObject,
        /// The bad value was read from a frame that has returned.
        DanglingStackPointer,
        /// The object's destructor has run, or is running.
        DestroyedObject,
        /// A pointer leads to where a library was.
        UnloadedCode,
        /// The base is sound, and the index is far outside it.
        BadIndex,
        /// A length, or the size of a request, is impossible.
        BadSize,
        /// An ordinary request failed.
        OutOfMemory,
        /// One of Julia's objects has a reference or a header that cannot be right.
        DamagedObject,
        /// Threads or tasks wait for each other in a cycle.
        Deadlock,
        /// One waits for a lock whose owner has ended.
        AbandonedLock,
    }

    /// What a thread or a task is waiting for.
    WaitKind {
        /// A mutex, or Julia's `ReentrantLock`.
        #[default]
        Mutex,
        /// A read-write lock.
        Rwlock,
        /// A condition variable, or an event.
        Condition,
        /// The end of another thread.
        Thread,
        /// The end of another task.
        Task,
        /// Python's interpreter lock.
        Gil,
        /// Input or output.
        Io,
        /// A timer.
        Sleep,
        /// A semaphore.
        Semaphore,
        /// A barrier.
        Barrier,
        /// A channel.
        Channel,
        /// A signal.
        Signal,
        /// A child process.
        Process,
        /// A futex of some other kind of lock or queue.
        Futex,
        /// A lock on a file.
        FileLock,
    }

    /// Whether a block of the heap is the program's.
    BlockState {
        /// It is.
        #[default]
        Used,
        /// The allocator could hand it out.
        Free,
    }

    /// What kind of memory an address is in.
    Realm {
        /// The allocator's.
        Heap,
        /// A thread's stack.
        Stack,
        /// A module's variables or constants.
        Global,
        /// Code.
        Code,
        /// Any other mapping.
        Mapping,
        /// Nothing is mapped there.
        Unmapped,
        /// The dump does not say.
        #[default]
        Unknown,
    }

    /// What is wrong in a heap.
    DamageKind {
        /// A block's header cannot be right.
        #[default]
        Header,
        /// A free block's link to another cannot be right.
        Link,
    }

    /// What memory was wanted for.
    Access {
        /// A load.
        #[default]
        Read,
        /// A store, or an instruction that both loads and stores.
        Write,
        /// An instruction fetch.
        Execute,
    }

    /// How a frame was found.
    FoundBy {
        /// The thread's registers.
        #[default]
        Context,
        /// The callee's unwind table.
        Cfi,
        /// The registers that the kernel saved for a signal handler.
        SignalFrame,
        /// The return address left by a call that reached no code, or only a system call's stub.
        ReturnAddress,
        /// The callee's frame pointer.
        FramePointer,
        /// The callee's instructions.
        Prologue,
        /// The caller's call, and a jump from there to the callee.
        TailCall,
        /// A search of the stack: a guess.
        Scan,
        /// The dump lists it.
        Listed,
        /// An interpreter's own record of its calls.
        Interpreter,
    }

    /// Whose code a frame is in.
    Role {
        /// The program's, or a library's that is not a language's own.
        #[default]
        Program,
        /// libc's, the vdso's, a standard library's, or a fatal-error helper's.
        Runtime,
        /// It ran after the fault, in a signal handler, a terminate handler or a panic hook.
        Handler,
    }

    /// How much a module's files say about its code.
    Symbols {
        /// Lines, inlined calls and variables.
        Dwarf,
        /// Lines and inlined calls, from a Breakpad symbol file.
        Breakpad,
        /// The names of all functions.
        SymbolTable,
        /// The names of exported functions.
        Exports,
        /// No names.
        None,
        /// No file was found.
        #[default]
        Missing,
    }
}
