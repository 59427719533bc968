//! A line that is equal for the same bug. It is a function of the report alone, so saved reports
//! can be signed again.

mod assertion;
mod candidate;
mod hang;

use std::collections::BTreeMap;

pub(crate) use assertion::asserted;
use candidate::{Candidate, candidates};
use names::{Class, clipped, file_name};

use crate::{Crash, Frame, Kind, Report, Role, Thread};

/// Everyone runs the same build of a compiler, so its callers are the same too. In a program, an
/// optimiser's tail calls remove callers, and only the frame to blame is in every build.
const COMPILER_FRAMES: usize = 3;
const JULIA_RUNTIME_FRAMES: usize = 2;
const MOST_FRAMES: usize = 5;
const LONGEST_PART: usize = 120;

/// `None` where nothing crashed or hung.
pub fn signature(report: &Report) -> Option<String> {
    if let Some(signature) = hang::signature(report) {
        return Some(signature);
    }
    if report.crash.kind == Kind::NoCrash {
        return None;
    }
    let thread = report.crashed_thread()?;
    let mut stack = candidates(thread, report.runtime.julia.is_some());
    if report.crash.frame.is_none() && report.runtime.julia.is_none() {
        // The program's frames only run an event loop.
        for candidate in &mut stack {
            candidate.is_meaningful = false;
        }
    }
    let mut parts: Vec<_> = chosen(report, thread, &stack)
        .into_iter()
        .map(String::from)
        .collect();
    // A pass that was inlined into the template around it has no name but that template's argument.
    if let Some(first) = parts.first_mut()
        && first == "llvm::detail::PassModel::run"
        && let Some(pass) = report.runtime.llvm.as_ref().and_then(|it| it.pass.as_ref())
    {
        *first = format!("{pass}::run");
    }
    if !stack.iter().any(|it| it.is_meaningful)
        && let Some(frame) = report.blamed_frame()
        && let guess = Candidate::new(frame, 1, report.runtime.julia.is_some())
        && guess.is_meaningful
    {
        // Otherwise all aborts would be one bug, named after libc.
        parts = vec![format!("probably {}", guess.name)];
    }
    // The callers of a frame that has only an address are too far out to stand for it.
    let is_unnamed = |it: &Frame| {
        it.role == Role::Program
            && it.function.is_none()
            && it.offset.is_none()
            && it.module.is_some()
            && it.address.is_some()
    };
    if report.dump.is_log()
        && report.blamed_frame().is_some_and(is_unnamed)
        && meaningful(&stack).next().is_none()
    {
        parts.clear();
    }
    if parts.is_empty() {
        parts.push(without_stack(report));
        // An internal error without a backtrace still has its innermost query.
        let query = report
            .runtime
            .rustc
            .as_ref()
            .and_then(|it| it.queries.first());
        parts.extend(query.map(|it| it.name.clone()));
    }
    if let Some(condition) = condition(&report.crash) {
        parts.push(format!("assert({})", clipped(condition, LONGEST_PART)));
    } else if !stack.iter().any(|it| it.is_meaningful)
        && (report.crash.address.is_none() || stack.is_empty())
    {
        // Only the message is left to tell two aborts apart.
        parts.extend(steady_words(&report.crash));
    }
    Some(parts.join(" | "))
}

fn without_stack(report: &Report) -> String {
    // Where a module's base is unknown, the offset in a page is still the same in every run.
    let top = report.blamed_frame().filter(|it| it.offset.is_none());
    if let Some((module, address)) = top.and_then(|it| it.module.as_ref().zip(it.address)) {
        return format!(
            "{}+0x…{:03x}",
            names::module_stem(module),
            address.0 & 0xfff
        );
    }
    let stop = report
        .crash
        .signal
        .as_deref()
        .or(report.crash.exception.as_deref());
    let program = report.process.executable.as_deref().map(file_name);
    let program = match program {
        // An app goes by its package, such as `com.example.shop`.
        Some(package) if report.dump.os == "android" => package,
        _ => program.map_or("a program", names::module_stem),
    };
    format!("(no stack: {} in {program})", stop.unwrap_or("a crash"))
}

fn condition(crash: &Crash) -> Option<&str> {
    let message = crash.message.as_deref()?;
    match asserted(message) {
        None if crash.kind == Kind::AssertionFailure => message.lines().next(),
        condition => condition,
    }
}

/// The message's first line, without numbers and paths.
fn steady_words(crash: &Crash) -> Option<String> {
    let mut words: Vec<_> = crash
        .message
        .as_ref()?
        .lines()
        .next()?
        .split_whitespace()
        .collect();
    words.retain(|word| !word.contains(|c: char| c.is_ascii_digit() || c == '/'));
    Some(clipped(&words.join(" "), LONGEST_PART))
}

fn meaningful(stack: &[Candidate]) -> impl Iterator<Item = &Candidate> {
    stack.iter().filter(|it| it.is_meaningful)
}

fn chosen<'a>(report: &Report, thread: &Thread, stack: &'a [Candidate]) -> Vec<&'a str> {
    let kind = &report.crash.kind;
    // A log may not give the kind, and yet show the top of a stack that is nothing but recursion.
    let is_bad_access = matches!(
        kind,
        Kind::Unknown | Kind::UnmappedAddress | Kind::ProtectionViolation
    );
    let may_be_overflow = is_bad_access && report.dump.is_log() && thread.stopped.is_some();
    if *kind == Kind::StackOverflow || may_be_overflow {
        let mut names = recursion(meaningful(stack));
        // Of CPython's frames, only the one that happened to run out of stack is meaningful.
        if names.is_empty() {
            names = recursion(
                stack
                    .iter()
                    .filter(|it| it.is(Class::Python) && !it.name.is_empty()),
            );
        }
        if !names.is_empty() {
            return names;
        }
    }
    let in_julia = if report.runtime.julia.is_some() {
        in_julias_runtime(stack)
    } else {
        None
    };
    let names = in_julia.unwrap_or_else(|| in_native_code(kind, stack));
    if !names.is_empty() {
        return names;
    }
    // Every abort ends in the same functions, whichever of the system's libraries gave up.
    let has_aborted = report.crash.address.is_none();
    let first = stack
        .iter()
        .position(|it| has_aborted && it.is_framework)
        .unwrap_or(0);
    let named = stack[first..].iter().filter(|it| !it.name.is_empty());
    top(named, COMPILER_FRAMES, |it| {
        is_helper(it) || it.is(Class::AbortHelper)
    })
}

/// What Julia's runtime was doing for the innermost of the user's methods, if the fault is there.
fn in_julias_runtime(stack: &[Candidate]) -> Option<Vec<&str>> {
    let is_users =
        |it: &Candidate| it.is_meaningful && it.is(Class::JuliaSource) && !it.is(Class::Compiler);
    let (inner, outer) = stack.split_at(stack.iter().position(is_users).unwrap_or(stack.len()));
    let is_inside = |class| inner.iter().any(|it| it.is(class));
    if is_inside(Class::Compiler) && !is_inside(Class::Collector) {
        return Some(top(meaningful(inner), COMPILER_FRAMES, is_helper));
    }
    let first_method = inner.iter().position(|it| it.is(Class::JuliaSource));
    let native = &inner[..first_method.unwrap_or(inner.len())];
    if let Some(driver) = native.iter().position(|it| it.is(Class::Collection)) {
        let inside = &native[..driver.max(1)];
        return Some(top(meaningful(inside), JULIA_RUNTIME_FRAMES, is_helper));
    }
    // Otherwise the fault is in a library that a method called.
    let is_runtimes = native
        .iter()
        .any(|it| it.is(Class::JuliaInternal) || it.is(Class::Collector));
    if !is_runtimes || !is_inside(Class::JuliaInternal) || meaningful(inner).next().is_none() {
        return None;
    }
    let method = outer.first().or(first_method.map(|index| &inner[index]));
    let mut names = top(meaningful(native), JULIA_RUNTIME_FRAMES, is_helper);
    names.extend(method.map(|method| &*method.name));
    Some(names)
}

fn in_native_code<'a>(kind: &Kind, stack: &'a [Candidate]) -> Vec<&'a str> {
    let Some(first) = stack.iter().position(|it| it.is_meaningful) else {
        return Vec::new();
    };
    let is_deliberate = matches!(
        kind,
        Kind::Abort | Kind::AssertionFailure | Kind::Trap | Kind::RustPanic
    );
    let is_helper = |it: &Candidate| is_helper(it) || (is_deliberate && it.is(Class::AbortHelper));
    if stack[first].is(Class::Compiler) {
        let compilers = meaningful(stack).filter(|it| it.is(Class::Compiler));
        return top(compilers, COMPILER_FRAMES, is_helper);
    }
    // A function that calls `abort` itself is a helper too, whatever it is named.
    let is_abort = |it: &Candidate| {
        let is_unnamed_in_libc =
            it.function.path().starts_with("libsystem_c+") && *kind == Kind::Abort;
        matches!(&*it.name, "abort" | "__GI_abort") || is_unnamed_in_libc
    };
    let has_aborted = stack[..first].last().is_some_and(is_abort) && !is_helper(&stack[first]);
    top(meaningful(stack), 1 + usize::from(has_aborted), is_helper)
}

fn is_helper(candidate: &Candidate) -> bool {
    candidate.is(Class::Helper)
}

/// The first `count` different names, not counting helpers.
fn top<'a>(
    stack: impl Iterator<Item = &'a Candidate>,
    mut count: usize,
    is_helper: impl Fn(&Candidate) -> bool,
) -> Vec<&'a str> {
    let mut names = Vec::new();
    for candidate in stack {
        if count == 0 || names.len() == MOST_FRAMES {
            break;
        }
        if !names.contains(&&*candidate.name) {
            names.push(&*candidate.name);
            count -= usize::from(!is_helper(candidate));
        }
    }
    names
}

/// The functions that call each other, in order of name: any may be the one that ran out of stack.
fn recursion<'a>(stack: impl Iterator<Item = &'a Candidate>) -> Vec<&'a str> {
    const FEWEST_TURNS: u64 = 4;
    let mut turns = BTreeMap::new();
    for candidate in stack {
        let count: &mut u64 = turns.entry(&*candidate.name).or_default();
        *count = count.saturating_add(candidate.turns);
    }
    let least = FEWEST_TURNS.max(turns.values().max().map_or(0, |most| most / 8));
    turns.retain(|_, turns| *turns >= least);
    turns.into_keys().take(COMPILER_FRAMES).collect()
}
