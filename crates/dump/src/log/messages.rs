//! The last words that runtimes print before they end a process.

use super::crash::LoggedCrash;
use super::excerpt::Excerpt;
use super::patterns::pattern;
use crate::{Cause, Error, Signal};

/// How far before a crash its message is looked for.
const NEAREST_LINES: usize = 12;
const LONGEST_BACKTRACE: usize = 1000;
const LONGEST_QUOTE: usize = 300;

pattern!(
    LAST_WORDS = r"Assertion [`'].*' failed|Assertion failed[:!]|LLVM ERROR: |UNREACHABLE executed|^Unreachable reached at",
    r"|terminate called |terminating (?:due to|with) |\*\*\* .* \*\*\*: terminated|malloc: \*\*\* error|[0-9a-f]\) malloc: [A-Z]|Fatal glibc error",
    r"|^(?:malloc|free|realloc|munmap_chunk)\(\): |^double free or corruption|^corrupted (?:size vs\. prev_size|double-linked list)",
    r"|' (?:\(\d+\) )?(?:has overflowed its stack|panicked at )|^memory allocation of \d+ bytes failed|^GC error "
);
// These end a process with an exit code, or come from outside it.
pattern!(
    ERROR = r"JIT session error.*|fatal: error thrown and no exception handler.*",
    r"|error: the compiler unexpectedly panicked.*",
    r"|\[\d+\] signal \(?\d+.*: (?:Terminated|Interrupt).*|(?m:\b)ERROR: (?:LoadError: |\w+Error\b).*"
);
// This may be caught, or end its thread, or abort.
pattern!(PANIC = r"thread '.*' (?:\(\d+\) )?panicked at (?:.*:\r?\n)?.*");
// These say that there was a crash, and no more.
pattern!(
    BARE_CRASH = r"(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Abort trap)(?: +\(core dumped\)|: \d+).*",
    r"|Assertion [`'].*' failed.*|exit code 13[2469]\b|\bSIG(?:SEGV|BUS|ILL|ABRT|FPE)\b(?:[^)\r\n].*)?",
    r"|(?:received signal: |ProcessSignaled\()(?:[4678]|1[01]|SEGV|BUS|ILL|ABRT)\b\)?"
);
pattern!(BACKTRACE = r"^\d+: |^at \S+:\d+");
pattern!(FINISHED_TEST = r"(?:^|\.\.\. )(?:ok|FAILED)$");
pattern!(BARE_STACK = r"#0 +(?:0x[0-9a-f]+ in |\S+ \()|frame #0: 0x| \(unknown line\)");

/// The message nearest to an abort, from its first line on.
pub(super) fn before(excerpt: &Excerpt, crash: &LoggedCrash) -> Option<String> {
    let is_deliberate = matches!(
        crash.stop.signal,
        Signal::Abort | Signal::Illegal | Signal::Trap
    ) || matches!(crash.stop.cause, Cause::Diagnosed(_));
    if !is_deliberate {
        return None;
    }
    let near = excerpt
        .earlier()
        .take(LONGEST_BACKTRACE)
        .filter(|line| !BACKTRACE.is_match(line));
    // What a test said before it finished did not end the process.
    let lines: Vec<_> = near
        .take_while(|line| !FINISHED_TEST.is_match(line))
        .take(NEAREST_LINES)
        .collect();
    let messages = (0..lines.len())
        .filter(|&index| LAST_WORDS.is_match(lines[index]))
        .map(|first| message_at(&lines, first));
    // A panic that cannot unwind causes a second one, which says only that.
    messages.min_by_key(|message| message.contains(": panic in a "))
}

/// Whether libc or a C++ runtime has just said why it aborts.
pub(super) fn announce_abort(excerpt: &Excerpt) -> bool {
    const NEAREST_LINES: usize = 3;
    let mut near = excerpt.earlier().take(NEAREST_LINES);
    near.any(|line| LAST_WORDS.is_match(line) && !line.contains(" panicked at "))
}

/// A panic's text and an exception's are on the line after. `lines` run backwards.
fn message_at(lines: &[&str], first: usize) -> String {
    let line = lines[first];
    let is_panic = line.contains(" panicked at ") && line.ends_with(':');
    match lines[..first].last() {
        Some(next) if is_panic || next.starts_with("what():") => format!("{line} {next}"),
        // A core has the text alone.
        _ => line
            .split_once("LLVM ERROR: ")
            .map_or(line, |it| it.1)
            .into(),
    }
}

pub(super) fn instead_of_a_crash(text: &str) -> Error {
    let quote = |found: regex::Match| {
        let lines = Vec::from_iter(found.as_str().lines().map(str::trim));
        lines.join(" ").chars().take(LONGEST_QUOTE).collect()
    };
    if let Some(crash) = BARE_CRASH.find(text) {
        Error::CrashWithoutTrace(quote(crash))
    } else if let Some(error) = ERROR.find(text) {
        Error::ErrorWithoutCrash(quote(error))
    } else if let Some(panic) = PANIC.find(text) {
        Error::PanicWithoutStop(quote(panic))
    } else if BARE_STACK.is_match(text) {
        Error::StackWithoutStop
    } else {
        Error::NoCrashInText
    }
}
