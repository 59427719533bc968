//! The last words that runtimes print before they end a process.

use super::excerpt::Excerpt;
use super::pattern;
use super::trace::Trace;
use crate::{Cause, Error, Signal};

/// How far before a crash its message is looked for.
const NEAREST_LINES: usize = 12;
const LONGEST_QUOTE: usize = 300;

pattern!(
    LAST_WORDS =
        r"Assertion [`'].*' failed|Assertion failed[:!]|LLVM ERROR: |UNREACHABLE executed|^Unreachable reached at",
    r"|terminate called |terminating (?:due to|with) |\*\*\* .* \*\*\*: terminated|malloc: \*\*\*|Fatal glibc error",
    r"|^(?:malloc|free|realloc|munmap_chunk)\(\): |^double free or |^corrupted (?:size|double)",
    r"|' (?:\(\d+\) )?(?:has overflowed its stack|panicked at )|^memory allocation of \d+ bytes failed|^GC error "
);
// These end a process with an exit code, or come from outside it.
pattern!(
    ERROR = r"JIT session error.*|(?:rustc-)?LLVM ERROR: .*|fatal: error thrown and no exception handler.*",
    r"|error: internal compiler error.*|error: the compiler unexpectedly panicked.*|thread '.*' (?:\(\d+\) )?panicked at .*",
    r"|\[\d+\] signal \(?\d+.*: (?:Terminated|Interrupt).*|(?m:\b)ERROR: (?:LoadError: |\w+Error\b).*"
);
// These say that there was a crash, and no more.
pattern!(
    BARE_CRASH =
        r"(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Abort trap)(?: +\(core dumped\)|: \d+).*",
    r"|Assertion [`'].*' failed.*|exit code 13[2469]\b"
);
pattern!(BARE_STACK = r"#0 +(?:0x[0-9a-f]+ in |\S+ \()|frame #0: 0x| \(unknown line\)");

/// The message nearest to an abort, from its first line on.
pub(super) fn before(excerpt: &Excerpt, trace: &Trace) -> Vec<String> {
    let is_deliberate = matches!(trace.stop.signal, Signal::Abort | Signal::Illegal | Signal::Trap)
        || matches!(trace.stop.cause, Cause::Diagnosed(_));
    let lines: Vec<_> = excerpt.earlier().take(if is_deliberate { NEAREST_LINES } else { 0 }).collect();
    let Some(first) = lines.iter().position(|line| LAST_WORDS.is_match(line)) else { return Vec::new() };
    let next = first.checked_sub(1).map(|next| lines[next]);
    // A panic's text and an exception's are on the line after.
    let rest = next.filter(|next| {
        next.starts_with("what():")
            || lines[first].contains("' panicked at ")
            || lines[first].contains(") panicked at ")
    });
    [lines[first]].into_iter().chain(rest).map(String::from).collect()
}

pub(super) fn instead_of_a_crash(text: &str) -> Error {
    let quote = |found: regex::Match| found.as_str().trim().chars().take(LONGEST_QUOTE).collect();
    match (BARE_CRASH.find(text), ERROR.find(text)) {
        (Some(crash), _) => Error::CrashWithoutTrace(quote(crash)),
        (_, Some(error)) => Error::ErrorWithoutCrash(quote(error)),
        _ if BARE_STACK.is_match(text) => Error::StackWithoutStop,
        _ => Error::NoCrashInText,
    }
}
