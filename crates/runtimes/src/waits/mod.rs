//! What a thread is waiting for, and who has that.

mod calls;
mod guards;
mod identity;
mod pthread;

use std::cell::OnceCell;

use program::{Program, Thread};
use report::WaitKind;
use rustc_hash::FxHashMap;

use crate::python::Python;
pub(crate) use identity::{Handles, Ids};

/// What a thread or a task is waiting for.
#[derive(Clone, Debug)]
pub struct Wait {
    /// What kind of thing.
    pub on: WaitKind,
    /// Where that is.
    pub address: Option<u64>,
    /// Who has to go on before it can.
    pub owners: Owners,
    /// Whether it gives up by itself.
    pub is_timed: bool,
}

/// Who has a lock, or is being waited for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Owners {
    /// Nothing says.
    #[default]
    Unknown,
    /// The threads or tasks with these ids.
    These(Vec<u64>),
    /// The one with this id, which is no more.
    Gone(u64),
    /// The one with this id, which is older than the process, as its parent's threads are.
    Inherited(u64),
}

impl Wait {
    pub(crate) fn on(on: WaitKind, address: Option<u64>) -> Wait {
        Wait {
            on,
            address,
            owners: Owners::Unknown,
            is_timed: false,
        }
    }
}

/// Answers for any thread of one process.
pub struct Waits<'p> {
    program: &'p Program<'p>,
    python: Option<&'p Python<'p>>,
    /// Each of Rust's locks that has a guard, and the threads that have one.
    guards: OnceCell<FxHashMap<u64, Vec<u64>>>,
    ids: OnceCell<Ids>,
    handles: OnceCell<Handles<'p>>,
}

impl<'p> Waits<'p> {
    /// It reads nothing yet.
    pub fn new(program: &'p Program<'p>, python: Option<&'p Python<'p>>) -> Self {
        Waits {
            program,
            python,
            guards: OnceCell::new(),
            ids: OnceCell::new(),
            handles: OnceCell::new(),
        }
    }

    /// `None` for a thread that is running, or is in a system call that we know nothing of.
    pub fn of(&self, thread: Thread) -> Option<Wait> {
        if let Some(gil) = self.python.and_then(|it| it.wait_of(self.program, thread)) {
            return Some(gil);
        }
        let call = calls::blocked(thread)?;
        let mut wait = Wait::on(call.on.clone(), None);
        let Some(futex) = call.futex else {
            return Some(wait);
        };
        wait.address = Some(futex.address);
        wait.is_timed = futex.is_timed;
        // Its time limit only makes the holder take turns.
        if let Some(gil) = self
            .python
            .and_then(|it| it.wait_for_gil(self.program, futex.address))
        {
            return Some(gil);
        }
        if futex.has_timed_out {
            return None;
        }
        let space = self.program.space;
        match call.on {
            WaitKind::Mutex | WaitKind::Rwlock if call.is_rusts => {
                let lock = futex.address - if call.is_writer { 4 } else { 0 };
                let guards = self.guards.get_or_init(|| guards::all(self.program));
                wait.address = Some(lock);
                if let Some(holders) = guards.get(&lock)
                    && guards::is_locked(space, lock)
                {
                    wait.owners = Owners::These(holders.clone());
                }
            }
            WaitKind::Mutex => {
                wait.owners = self.owner(pthread::mutex_owner(space, &futex), &futex, thread)
            }
            WaitKind::Condition if !call.is_rusts && pthread::is_relocking(space, &futex) => {
                wait.on = WaitKind::Mutex;
                wait.owners = self.owner(pthread::mutex_owner(space, &futex), &futex, thread);
            }
            WaitKind::Rwlock => {
                let lock = pthread::rwlock(&futex);
                wait.address = Some(lock);
                wait.owners = self.owner(pthread::writer(space, lock), &futex, thread);
            }
            WaitKind::Thread | WaitKind::Futex
                if let Some(other) = self.joined(&call.on, &futex, thread) =>
            {
                wait = Wait {
                    on: WaitKind::Thread,
                    address: None,
                    owners: Owners::These(vec![other]),
                    ..wait
                };
            }
            WaitKind::Thread => wait.address = None,
            WaitKind::Futex if let Some(owner) = self.owner_of_unnamed(&futex, thread) => {
                (wait.on, wait.owners) = (WaitKind::Mutex, Owners::These(vec![owner]));
            }
            _ => {}
        }
        Some(wait)
    }

    fn ids(&self) -> &identity::Ids {
        self.ids.get_or_init(|| identity::Ids::of(self.program))
    }

    /// A thread that joins another waits on a word in that one's descriptor, which has its id. Where libc
    /// does not name the call, a futex near a descriptor shows nothing: Go has its own there.
    fn joined(&self, on: &WaitKind, futex: &calls::Futex, waiter: Thread) -> Option<u64> {
        let named = self.ids().live(futex.value).filter(|_| !futex.is_private);
        if named.is_none() && *on != WaitKind::Thread {
            return None;
        }
        let there = self.handles().described_at(futex.address);
        let joined = match there {
            Some(_) if *on == WaitKind::Thread || there == named => there,
            _ => named.filter(|&id| self.handles().lacks_record_of(id)),
        };
        joined.filter(|&id| id != waiter.record().id)
    }

    fn handles(&self) -> &Handles<'p> {
        self.handles.get_or_init(|| Handles::of(self.program))
    }

    /// Of a lock that no function's name tells of: a stream's, or any in a stripped static program.
    fn owner_of_unnamed(&self, futex: &calls::Futex, waiter: Thread) -> Option<u64> {
        let space = self.program.space;
        let top = waiter.real_frame(waiter.stack().fault_frame)?;
        if crate::libc::signals::libc_name(top) != Some("lll_lock_wait_private") {
            let is_mutex = futex.is_private && pthread::is_surely_mutex(space, futex);
            return self
                .ids()
                .live(pthread::mutex_owner(space, futex).filter(|_| is_mutex)?);
        }
        let pthread = pthread::stream_owner(space, futex)?;
        let owner = self.handles().described_at(pthread);
        owner.filter(|&it| it != waiter.record().id)
    }

    /// `recorded` is the id that a lock has in it.
    fn owner(&self, recorded: Option<u64>, futex: &calls::Futex, waiter: Thread) -> Owners {
        // Another process may have one that is not private. glibc marks no robust mutex as private,
        // but a module's data always is.
        let is_private = futex.is_private || self.program.space.module_at(futex.address).is_some();
        let Some(recorded) = recorded.filter(|_| is_private) else {
            return Owners::Unknown;
        };
        self.ids().owner(recorded, waiter.record().id)
    }
}
