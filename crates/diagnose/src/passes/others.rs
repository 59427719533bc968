//! What the rest of the process was doing.

use dump::Signal;
use names::Class;
use program::{Frame, Thread};
use report::findings::{Finding, Shared};
use report::{Kind, Role};
use symbols::dwarf::Shape;

use crate::case::Case;
use crate::verdict::Verdict;

/// How many calls of each thread are looked at.
const NEAREST: usize = 48;

/// Other threads that were running the function to blame, and not on another object.
pub(super) fn same_function(case: &Case, verdict: &Verdict) -> Option<Finding> {
    let may_be_race = verdict.is_bad_pointer() || verdict.kind == Kind::HeapCorruption;
    let blamed = case
        .blamed
        .filter(|&it| may_be_race && case.blame.role(it) == Role::Program)?;
    let function = blamed.name()?;
    let base = |frame: Frame| frame.module().map(|it| it.range.start);
    let mut twins = case
        .thread
        .others()
        .filter_map(|thread| {
            let frame = thread
                .frames()
                .take(NEAREST)
                .find(|&it| it.name() == Some(function) && base(it) == base(blamed))?;
            (!is_waiting(thread)).then_some(frame)
        })
        .peekable();
    twins.peek()?;
    let (shared, own) = object(blamed)?;
    let (mut same, mut unknown) = (Vec::new(), Vec::new());
    for frame in twins {
        match own.zip(object(frame).and_then(|(_, address)| address)) {
            Some((own, other)) if own == other => same.push(frame.thread.record().id),
            None if shared == Shared::Object => unknown.push(frame.thread.record().id),
            _ => {}
        }
    }
    let (threads, shared) = if same.is_empty() {
        (unknown, None)
    } else {
        (same, Some(shared))
    };
    (!threads.is_empty()).then(|| Finding::SameFunction {
        threads,
        function: function.into(),
        shared,
    })
}

/// What the first parameter is, if it is a pointer, and where it points.
fn object(frame: Frame) -> Option<(Shared, Option<u64>)> {
    let first = frame.scopes().first()?.parameters().into_iter().next()?;
    if !matches!(first.ty.shape(), Shape::Pointer(_) | Shape::Reference(_)) {
        return None;
    }
    let address = frame.object(&first).ok().and_then(|it| it.read().ok());
    let role = match &*first.name {
        "" => return None,
        "this" | "self" => Shared::Object,
        _ => Shared::Argument(first.name),
    };
    Some((role, address.filter(|&it| it != 0)))
}

/// It may be waiting for the lock that the crashed thread holds. The allocator's is no such lock.
fn is_waiting(thread: Thread) -> bool {
    let space = thread.space();
    let top = thread.stack().frames.first();
    top.is_some_and(|it| space.cpu.follows_system_call(space, it.address))
        && !thread
            .frames()
            .take(NEAREST)
            .any(|it| it.function().is_in(Class::Allocator))
}

pub(super) fn exiting(case: &Case) -> Option<Finding> {
    let is_exit = |frame: Frame| {
        frame
            .function()
            .is(Class::Libc, &["exit", "__run_exit_handlers"])
    };
    // A handler of a fatal error may have called it because of the crash.
    let is_inside = |frame: &Frame| {
        case.blamed.is_some_and(|it| frame.position < it.position)
            && case.fault.stop.signal == Signal::Unstated
    };
    if case
        .blame
        .frames()
        .take(NEAREST)
        .skip(1)
        .any(|it| is_exit(it) && !is_inside(&it))
    {
        return Some(Finding::Exiting(None));
    }
    // A handler may have called it because of the crash.
    let mut others = case.thread.others();
    let exiting = others
        .find(|it| it.stack().signals.is_empty() && it.frames().take(NEAREST).any(is_exit))?;
    Some(Finding::Exiting(Some(exiting.record().id)))
}
