//! The call that a thread is blocked in.

use std::sync::LazyLock;

use dataflow::Reach;
use names::Class;
use program::{Frame, Thread};
use report::WaitKind;
use rustc_hash::FxHashMap;

use crate::libc::signals::{INTERRUPTIONS, libc_name};

/// How many calls of a runtime lie between a system call and the program.
const DEEPEST: usize = 24;
const TIMED_OUT: i64 = -110;
const PRIVATE: u64 = 128;
/// The bits of an operation that are no flags.
const COMMAND: u64 = 127;
/// `FUTEX_WAIT`, `FUTEX_LOCK_PI`, `FUTEX_WAIT_BITSET` and `FUTEX_LOCK_PI2`.
const WAITS: [u64; 4] = [0, 6, 9, 13];
const INHERITING: [u64; 2] = [6, 13];

/// libc's functions, without leading underscores or a `64`, and whether each waits on a futex.
const LIBC: [(&str, WaitKind, bool); 12] = [
    (
        "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_clocklock_common \
      pthread_mutex_lock_full mtx_lock mtx_timedlock",
        WaitKind::Mutex,
        true,
    ),
    (
        "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock \
      pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock",
        WaitKind::Rwlock,
        true,
    ),
    (
        "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait cnd_timedwait",
        WaitKind::Condition,
        true,
    ),
    (
        "pthread_join pthread_timedjoin_np pthread_clockjoin_np pthread_clockjoin_ex pthread_timedjoin_ex thrd_join",
        WaitKind::Thread,
        true,
    ),
    (
        "sem_wait sem_timedwait sem_clockwait new_sem_wait new_sem_wait_slow",
        WaitKind::Semaphore,
        true,
    ),
    ("pthread_barrier_wait", WaitKind::Barrier, true),
    ("lll_lock_wait_private", WaitKind::Futex, true),
    (
        "read libc_read readv pread libc_pread read_nocancel recv libc_recv recvfrom libc_recvfrom recvmsg libc_recvmsg \
      accept libc_accept accept4 connect libc_connect poll ppoll select pselect epoll_wait epoll_pwait epoll_pwait2 \
      write libc_write writev send libc_send sendto libc_sendto sendmsg libc_sendmsg open libc_open",
        WaitKind::Io,
        false,
    ),
    (
        "sleep usleep nanosleep clock_nanosleep thrd_sleep",
        WaitKind::Sleep,
        false,
    ),
    (
        "pause libc_pause sigsuspend sigwait sigwaitinfo sigtimedwait",
        WaitKind::Signal,
        false,
    ),
    ("flock lockf", WaitKind::FileLock, false),
    ("wait wait3 wait4 waitpid waitid", WaitKind::Process, false),
];

/// Where glibc and musl make the system call for any kind of wait, named in the same way.
const FUTEX_USERS: &str = "syscall syscall_cp_c pthread_once_slow futex_wait futex_wait_simple futex_wait_cancelable \
    futex_abstimed_wait futex_abstimed_wait_cancelable futex_abstimed_wait_common futex_reltimed_wait \
    futex_reltimed_wait_cancelable futex_lock_pi futex_clocklock lll_lock_wait lll_lock_wait_private \
    lll_timedlock_wait lll_clocklock_wait lll_robust_lock_wait lll_robust_timedlock_wait lll_timedwait_tid \
    futex4_cp futexwait";

pub(super) struct Call {
    pub on: WaitKind,
    pub futex: Option<Futex>,
    /// Whether the lock is one of Rust's standard library.
    pub is_rusts: bool,
    /// Whether it wants to write to Rust's `RwLock`.
    pub is_writer: bool,
}

/// The arguments of a wait on a futex.
pub(super) struct Futex {
    pub address: u64,
    pub command: u64,
    pub is_private: bool,
    /// What the word was when the wait began.
    pub value: u64,
    pub is_timed: bool,
    /// Whether the limit has passed, and the thread has yet to run again.
    pub has_timed_out: bool,
}

pub(super) fn blocked(thread: Thread) -> Option<Call> {
    // The signal that ended the process may have run a handler on top of the wait.
    let top = thread.real_frame(thread.stack().fault_frame)?;
    let (space, pc) = (top.space(), top.real().address);
    let cpu = space.cpu;
    // The kernel has moved back to a call that it will restart.
    let will_restart = cpu
        .instruction(space, pc)
        .is_some_and(|it| cpu.follows_system_call(space, it.end()));
    if !will_restart && !cpu.follows_system_call(space, pc) {
        return None;
    }
    let registers = match top.position.real {
        0 => thread.record().registers.clone(),
        _ => top.state()?.registers.clone(),
    };
    let argument = |index: usize| registers.get(*cpu.system_call_arguments.get(index)?);
    let result = registers
        .get(cpu.results[0])
        .map(|it| cpu::extend(it, cpu.word, true) as i64);
    let has_returned = !will_restart && result.is_some_and(|it| !INTERRUPTIONS.contains(&it));
    // An emulator leaves the arguments as they were.
    let has_arguments =
        cpu.system_call_arguments.first() == Some(&cpu.results[0]) && result > Some(0);
    let has_timed_out = has_returned && result == Some(TIMED_OUT);
    if has_returned && !has_arguments && !has_timed_out {
        return None;
    }
    let futex = argument(0)
        .zip(argument(1))
        .and_then(|(address, operation)| {
            let is_wait = WAITS.contains(&(operation & COMMAND)) && operation as u32 >> 9 == 0;
            (is_wait && address.is_multiple_of(4) && address >= cpu::NULL_PAGE).then_some(Futex {
                address,
                command: operation & COMMAND,
                is_private: operation & PRIVATE != 0,
                value: argument(2)? & 0xffff_ffff,
                is_timed: argument(3)? != 0,
                has_timed_out,
            })
        });

    let inside = thread.frames_from(top.position.real).take(DEEPEST);
    let inside = Vec::from_iter(inside.take_while(|it| it.is_runtime()));
    let mut call = Call {
        on: WaitKind::Futex,
        futex,
        is_rusts: false,
        is_writer: false,
    };
    if let Some((on, has_futex)) = inside
        .iter()
        .find_map(|&it| in_libc(it))
        .filter(|it| it.0 != WaitKind::Futex)
    {
        let is_absent = |index| argument(index) == Some(0);
        let watches_nothing = inside.iter().any(|&it| match libc_name(it) {
            Some("poll" | "ppoll") => is_absent(1),
            Some("select" | "pselect") => (1..=3).all(is_absent),
            _ => false,
        });
        call.on = if watches_nothing { WaitKind::Sleep } else { on };
        // When the kernel refuses a deadlock of priority-inheriting mutexes, glibc sleeps on another word.
        let is_elsewhere = |it: &Futex| {
            call.on == WaitKind::Mutex && it.value == 0 && !INHERITING.contains(&it.command)
        };
        if let Some(futex) = call.futex.take_if(|it| is_elsewhere(it)) {
            let outermost = inside.iter().rfind(|&&it| in_libc(it).is_some());
            call.futex = outermost
                .and_then(|&it| mutex_passed_to(it))
                .map(|address| Futex { address, ..futex });
        }
        call.futex = call.futex.filter(|_| has_futex);
        return Some(call);
    }
    // Any other call of libc's may have such arguments by chance.
    let is_anonymous = libc_name(top).is_none_or(|name| {
        name.is_empty()
            || FUTEX_USERS
                .split_whitespace()
                .any(|it| it == name.trim_end_matches("64"))
    });
    if !is_anonymous || call.futex.is_none() {
        return None;
    }
    if let Some((on, is_writer)) = inside.iter().rev().find_map(|&it| in_rust(it)) {
        call = Call {
            on,
            is_rusts: true,
            is_writer,
            ..call
        };
    }
    Some(call)
}

/// `pthread_mutex_lock` may have left by a tail call, and its callee has no more use for the mutex.
fn mutex_passed_to(frame: Frame) -> Option<u64> {
    let (space, thread, caller) = (frame.space(), frame.thread, frame.position.real + 1);
    let (_, target) = thread.stack().call(space, caller)?;
    if space
        .symbol_at(target?)?
        .name
        .trim_start_matches('_')
        .split('@')
        .next()
        != Some("pthread_mutex_lock")
    {
        return None;
    }
    let argument = space.cpu.arguments[0].into();
    thread
        .tracer()
        .trace(caller, &argument, Reach::Needed(0))
        .presumed(space)
}

fn in_libc(frame: Frame) -> Option<(WaitKind, bool)> {
    static BY_NAME: LazyLock<FxHashMap<&str, (WaitKind, bool)>> = LazyLock::new(|| {
        let named = |(names, on, has_futex): (&'static str, WaitKind, bool)| {
            names
                .split_whitespace()
                .map(move |it| (it, (on.clone(), has_futex)))
        };
        LIBC.into_iter().flat_map(named).collect()
    });
    BY_NAME
        .get(libc_name(frame)?.trim_end_matches("64"))
        .cloned()
}

/// The modules have moved between releases, and the types and methods have not. The flag is for a
/// writer.
fn in_rust(frame: Frame) -> Option<(WaitKind, bool)> {
    let function = frame.function();
    let mut parts = function.path().rsplit("::");
    let (method, class) = (parts.next()?, parts.next()?);
    if !function.is_in(Class::Rust) {
        return None;
    }
    Some(match (class, method) {
        _ if function.is_inside("std::sync::mpmc") || function.is_inside("std::sync::mpsc") => {
            (WaitKind::Channel, false)
        }
        ("Mutex", "lock_contended") => (WaitKind::Mutex, false),
        ("RwLock", "read_contended") => (WaitKind::Rwlock, false),
        ("RwLock", "write_contended") => (WaitKind::Rwlock, true),
        ("Condvar", "wait" | "wait_timeout" | "wait_optional_timeout") => {
            (WaitKind::Condition, false)
        }
        _ => return None,
    })
}
