//! A dump with the log of the same crash.

use std::path::Path;

use dump::{Dump, Flaw, ListedFrame, Signal};
use symbols::Store;

use super::address_space;

/// Gives the dump's crashed thread the log's names, unless the log is of another crash.
pub(crate) fn join(dump: &mut Dump, log: Dump, folder: Option<&Path>, store: &Store) {
    super::complete::complete(dump, folder, store);
    let Some(frames) = joined_frames(dump, &log, folder, store) else {
        let is_pythons = log.log.is_some_and(|it| it.is_pythons);
        return dump.flaws.push(if is_pythons {
            Flaw::LogOfPython
        } else {
            Flaw::LogOfAnotherCrash
        });
    };
    let pids = dump.process.pid.zip(log.process.pid);
    dump.join(log, frames);
    if let Some((in_dump, in_log)) = pids
        && in_dump != in_log
    {
        dump.flaws
            .push(Flaw::LogOfAnotherProcess { in_dump, in_log });
    }
}

fn joined_frames(
    dump: &Dump,
    log: &Dump,
    folder: Option<&Path>,
    store: &Store,
) -> Option<Vec<ListedFrame>> {
    let space = address_space(dump, folder, store);
    let frames = unwind::join(&space, &unwind::stacks(&space)[0], log)?;
    // Behind a handler, the dump may have been made on a later signal.
    let is_handled = frames.iter().any(|frame| frame.is_interrupted);
    let is_unstated = signal(log) == Some(Signal::Unstated);
    (signal(dump) == signal(log) || is_unstated || is_handled).then_some(frames)
}

/// A Mac turns one exception into either signal for a bad access.
fn signal(dump: &Dump) -> Option<Signal> {
    match dump.stop?.signal {
        Signal::Bus => Some(Signal::Segmentation),
        signal => Some(signal),
    }
}
