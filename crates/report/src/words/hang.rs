//! Who waits for whom.

use names::{file_name, short_name};

use crate::findings::{Hang, Party};
use crate::{Frame, WaitKind, Waiting};

/// A longer cycle is cut short.
const MOST_PARTIES: usize = 8;

pub(super) fn headline(hang: &Hang) -> String {
    let title = match hang {
        Hang::Deadlock(_) => "Deadlock",
        Hang::Abandoned(..) | Hang::Inherited(..) => "Abandoned lock",
    };
    match hang.parties() {
        [only] if let Some(call) = only.calls.first() => format!("{title} in {}", function(call)),
        _ => title.into(),
    }
}

pub(super) fn explanation(hang: &Hang) -> String {
    match hang {
        Hang::Abandoned(party, owner) => format!(
            "{} is held by {}, which has ended",
            wanted(party),
            who(*owner, party.is_task)
        ),
        Hang::Inherited(party, owner) => format!(
            "{} is held by thread {owner}, which is not in this process, so it was probably locked before a fork",
            wanted(party)
        ),
        Hang::Deadlock(parties) => match &parties[..] {
            [only]
                if only
                    .waiting
                    .as_ref()
                    .is_some_and(|it| it.on == WaitKind::Task) =>
            {
                format!("{} waits for its own end", title(only))
            }
            [only] => format!(
                "{} waits for {}, which it holds itself",
                title(only),
                wanted(only)
            ),
            [first, second] => format!(
                "{} and {} wait for each other",
                role(first, parties),
                role(second, parties)
            ),
            [first, ..] => format!(
                "{} {} wait for each other in a circle, {} among them",
                parties.len(),
                if first.is_task { "tasks" } else { "threads" },
                role(first, parties)
            ),
            [] => String::new(),
        },
    }
}

/// A sentence for each party.
pub(super) fn notes(hang: &Hang) -> Vec<String> {
    let parties = hang.parties();
    let note = |(index, party): (usize, &Party)| {
        let before = &parties[(index + parties.len() - 1) % parties.len()];
        let is_joined = before
            .waiting
            .as_ref()
            .is_some_and(|it| [WaitKind::Thread, WaitKind::Task].contains(&it.on));
        let holds = match hang {
            Hang::Deadlock(_) if parties.len() > 1 && !is_joined => {
                format!(" holds {} and", wanted(before))
            }
            _ => String::new(),
        };
        format!(
            "{}{holds} waits for {}{}.",
            capitalised(&title(party)),
            wanted(party),
            place(party)
        )
    };
    parties
        .iter()
        .enumerate()
        .take(MOST_PARTIES)
        .map(note)
        .collect()
}

/// In a process that something else has ended.
pub(super) fn besides(hang: &Hang) -> String {
    let what = match hang {
        Hang::Deadlock(_) => "a deadlock",
        Hang::Abandoned(..) | Hang::Inherited(..) => "an abandoned lock",
    };
    format!("The process also has {what}: {}.", explanation(hang))
}

/// `6 threads wait for config. Thread 12 holds it, and waits for input or output, in reload at a.c:4.`
pub(super) fn contended(waiter: &Party, count: usize, holder: &Party) -> String {
    let waiters = match (count, waiter.is_task) {
        (1, _) => format!("{} waits", capitalised(&title(waiter))),
        (_, true) => format!("{count} tasks wait"),
        (_, false) => format!("{count} threads wait"),
    };
    let doing = match &holder.waiting {
        Some(waiting) => format!(", and waits for {}", object(waiting, holder.is_task)),
        None => String::new(),
    };
    format!(
        "{waiters} for {}. {} holds it{doing}{}.",
        wanted(waiter),
        capitalised(&title(holder)),
        place(holder)
    )
}

/// What is waited for.
pub(crate) fn object(waiting: &Waiting, is_task: bool) -> String {
    let kind = match &waiting.on {
        WaitKind::Thread | WaitKind::Task if let Some(owner) = waiting.owner => {
            return format!("{} to end", who(owner, is_task));
        }
        WaitKind::Thread => return "a thread to end".into(),
        WaitKind::Task => return "a task to end".into(),
        WaitKind::Gil => return "Python's interpreter lock".into(),
        WaitKind::Io => return "input or output".into(),
        WaitKind::FileLock => return "a lock on a file".into(),
        WaitKind::Sleep => return "a timer".into(),
        WaitKind::Signal => return "a signal".into(),
        WaitKind::Process => return "a child process".into(),
        WaitKind::Mutex => "mutex",
        WaitKind::Rwlock => "read-write lock",
        WaitKind::Condition => "condition",
        WaitKind::Semaphore => "semaphore",
        WaitKind::Barrier => "barrier",
        WaitKind::Channel => "channel",
        WaitKind::Futex => "futex",
        WaitKind::Other(name) => name,
    };
    let is_lock = [WaitKind::Mutex, WaitKind::Rwlock].contains(&waiting.on);
    match (&waiting.expression, waiting.address) {
        (Some(name), _) if is_lock => name.clone(),
        (Some(name), _) => format!("the {kind} {name}"),
        (None, Some(address)) if is_lock => format!("the {kind} at {address}"),
        _ => format!("a {kind}"),
    }
}

/// A task goes by its address, as Julia prints it.
pub(crate) fn who(id: u64, is_task: bool) -> String {
    if is_task {
        format!("task {id:#x}")
    } else {
        format!("thread {id}")
    }
}

fn title(party: &Party) -> String {
    who(party.id, party.is_task)
}

fn wanted(party: &Party) -> String {
    party
        .waiting
        .as_ref()
        .map_or("a lock".into(), |it| object(it, party.is_task))
}

fn function(call: &Frame) -> String {
    short_name(call.function.as_deref().unwrap_or_default())
}

fn place(party: &Party) -> String {
    let Some(call) = party.calls.first() else {
        return String::new();
    };
    let source = call.file.as_deref().zip(call.line);
    let source = source.map(|(file, line)| format!(" at {}:{line}", file_name(file)));
    format!(", in {}{}", function(call), source.unwrap_or_default())
}

/// The innermost function that tells it from the others, or else its id.
fn role(party: &Party, all: &[Party]) -> String {
    let others = || {
        all.iter()
            .filter(|it| it.id != party.id)
            .flat_map(|it| &it.calls)
    };
    // Julia numbers a closure, and C++ spells out all that is around one.
    let is_named =
        |call: &&Frame| !function(call).starts_with(['#', '<']) && !function(call).contains('{');
    let own = party
        .calls
        .iter()
        .filter(is_named)
        .find(|call| others().all(|it| function(it) != function(call)));
    match (own, party.calls.iter().find(is_named)) {
        (Some(call), _) => function(call),
        (None, Some(call)) => format!("{} in {}", title(party), function(call)),
        (None, None) => title(party),
    }
}

fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}
