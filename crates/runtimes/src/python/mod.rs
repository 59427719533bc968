//! CPython 3.9 and later, with no debug information: its frames, its lock and its fatal errors.

mod frames;
mod layout;
mod lines;

use std::cell::{OnceCell, RefCell};

use cpu::Memory;
pub use frames::Call;
use frames::KnownLines;
use layout::{Layout, Unknown};
use names::{Class, Function};
use program::{Frame, Program, Thread};
use report::findings::Caveat;
use report::{Kind, WaitKind, build};
use rustc_hash::{FxHashMap, FxHashSet};
use symbols::{AddressSpace, Module};

use crate::abort::Abort;
use crate::read::string_argument;
use crate::reporters::format;
use crate::waits::{Handles, Ids, Owners, Wait};

pub(crate) const EVALUATOR: &str = "_PyEval_EvalFrameDefault";
const MOST_INTERPRETERS: usize = 256;
const MOST_THREADS: usize = 1 << 17;
// In a `_gil_runtime_state`.
const HOLDER: u64 = 8;
const LOCKED: u64 = 16;
const GIL_SIZE: u64 = 208;
/// Where it can be turned off, a flag for that comes first.
const SWITCH: u64 = 8;
/// Each takes the name of the function that gave up, if it is true, and then the text or its format.
const FATAL_ERRORS: [(&str, bool); 4] = [
    ("_Py_FatalErrorFunc", true),
    ("_Py_FatalErrorFormat", true),
    ("_Py_FatalRefcountErrorFunc", true),
    ("Py_FatalError", false),
];

/// The interpreter in a process.
pub struct Python<'a> {
    space: &'a AddressSpace<'a>,
    layout: Layout,
    code_type: u64,
    /// Each thread's states, by its id.
    states: FxHashMap<u64, Vec<u64>>,
    handles: Handles<'a>,
    lines: RefCell<KnownLines>,
    /// The main interpreter's is last.
    locks: Vec<u64>,
    ids: OnceCell<Ids>,
}

/// The module that has the interpreter, and its `_PyRuntime`. A process without a frame in that pays
/// for no search.
fn runtime<'p>(program: &'p Program<'p>) -> Option<(&'p Module, u64)> {
    let module = program.space.module_at(program.frame_named(EVALUATOR)?)?;
    Some((module, program.space.address_of(module, "_PyRuntime")?))
}

impl<'a> Python<'a> {
    /// `None` unless the process runs Python code, of a version that we can read.
    pub fn of(program: &'a Program<'a>) -> Option<Self> {
        let (space, (module, runtime)) = (program.space, runtime(program)?);
        let layout = Layout::of(space, module, runtime).ok()?;
        let mut python = Python {
            space,
            layout,
            code_type: space.address_of(module, "PyCode_Type")?,
            states: FxHashMap::default(),
            handles: Handles::of(program),
            lines: RefCell::default(),
            locks: Vec::new(),
            ids: OnceCell::new(),
        };
        let list = |first: Option<u64>, link: u64| {
            let next = move |&it: &u64| space.pointer(it.wrapping_add(link));
            std::iter::successors(first, next).take_while(|&it| it != 0)
        };
        let mut states = Vec::new();
        let first = python.word(runtime, layout.interpreters);
        for interpreter in list(first, layout.next_interpreter).take(MOST_INTERPRETERS) {
            let own = list(python.word(interpreter, layout.threads), layout.next_thread);
            states.extend(own.take(MOST_THREADS - states.len()));
            let lock = match layout.minor {
                ..=11 => Some(runtime + layout.gil),
                _ => python.word(interpreter, layout.gil),
            };
            let switch = if layout.is_free_threaded { SWITCH } else { 0 };
            python.locks.extend(lock.map(|it| it.wrapping_add(switch)));
        }
        let mut seen = FxHashSet::default();
        for state in states.into_iter().filter(|&it| seen.insert(it)) {
            if let Some(thread) = python.thread_of(state) {
                python.states.entry(thread).or_default().push(state);
            }
        }
        Some(python)
    }

    fn word(&self, object: u64, offset: u64) -> Option<u64> {
        self.space.pointer(object.checked_add(offset)?)
    }

    fn states_of(&self, thread: Thread) -> impl Iterator<Item = u64> {
        self.states
            .get(&thread.record().id)
            .into_iter()
            .flatten()
            .copied()
    }

    fn thread_of(&self, state: u64) -> Option<u64> {
        self.handles.thread(self.word(state, self.layout.pthread)?)
    }

    fn holder(&self, program: &Program, lock: u64) -> Option<Owners> {
        let is_locked = self.space.integer(lock.wrapping_add(LOCKED), 4)? == 1;
        let state = self.word(lock, HOLDER).filter(|_| is_locked)?;
        // From 3.11 the kernel's id follows the `pthread_t`, which a later thread may have got again.
        if self.layout.minor >= 11
            && let Some(id) = self.word(state, self.layout.pthread + 8)
            && let gone @ Owners::Gone(_) = self.ids.get_or_init(|| Ids::of(program)).owner(id, 0)
        {
            return Some(gone);
        }
        Some(Owners::These(vec![self.thread_of(state)?]))
    }

    /// A thread that wants the lock wakes every 5 ms, so it may be in no system call.
    pub(crate) fn wait_of(&self, program: &Program, thread: Thread) -> Option<Wait> {
        /// The first has no name in a stripped interpreter. The others do little but call it.
        const TAKERS: [&str; 3] = ["take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread"];
        let mut inside = thread
            .frames()
            .take(8)
            .take_while(|it| it.is_runtime() || it.is_pythons());
        inside.find(|it| it.function().is(Class::Python, &TAKERS))?;
        let lock = self
            .locks
            .first()
            .filter(|&first| self.locks.iter().all(|it| it == first))?;
        let wait = self.wait_for_gil(program, *lock)?;
        Some(wait).filter(|it| it.owners != Owners::These(vec![thread.record().id]))
    }

    /// If the futex at `address` is a part of the interpreter's lock.
    pub(crate) fn wait_for_gil(&self, program: &Program, address: u64) -> Option<Wait> {
        let &lock = self
            .locks
            .iter()
            .find(|&&it| address.wrapping_sub(it) < GIL_SIZE)?;
        Some(Wait {
            owners: self.holder(program, lock).unwrap_or_default(),
            ..Wait::on(WaitKind::Gil, Some(lock))
        })
    }

    /// What a report says of it.
    pub fn activity(&self, program: &Program) -> report::Python {
        build!(report::Python {
            version: Some(format!("3.{}", self.layout.minor)),
            gil_holder: match self.locks.last().and_then(|&it| self.holder(program, it)) {
                Some(Owners::These(ids)) => ids.first().copied(),
                _ => None,
            },
        })
    }
}

/// Why a process that runs Python has no Python frames.
pub fn unread_frames(program: &Program) -> Option<Caveat> {
    let (module, runtime) =
        runtime(program).filter(|_| program.space.dump.capabilities.has_heap)?;
    match Layout::of(program.space, module, runtime).err()? {
        Unknown::Version(minor) => Some(Caveat::PythonLayout(Some(minor))),
        Unknown::Other => Some(Caveat::PythonLayout(None)),
    }
}

pub(crate) fn ends_the_process(function: &Function) -> bool {
    const OTHERS: [&str; 3] = [
        "_Py_FatalError_TstateNULL",
        "_PyObject_AssertFailed",
        "Py_ExitStatusException",
    ];
    let path = function.path();
    (OTHERS.contains(&path) || FATAL_ERRORS.iter().any(|it| it.0 == path))
        && function.is_in(Class::Python)
}

/// Reporting one error may cause another, so the outermost comes first.
pub(crate) fn abort(frames: &[Frame]) -> Option<Abort> {
    let mut reports = frames
        .iter()
        .rev()
        .filter(|it| ends_the_process(it.function()))
        .peekable();
    reports.peek()?;
    let message = reports.find_map(|&frame| {
        let &(path, has_function) = FATAL_ERRORS
            .iter()
            .find(|it| it.0 == frame.function().path())?;
        let text = match path {
            "_Py_FatalErrorFormat" => format::message(frame, 1)?,
            _ => string_argument(frame, usize::from(has_function))?,
        };
        let function = string_argument(frame, 0).filter(|_| has_function);
        let function = function.map(|it| it + ": ").unwrap_or_default();
        Some(format!("Fatal Python error: {function}{text}"))
    });
    Some(Abort::saying(Kind::Abort, message))
}
