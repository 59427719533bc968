//! Python's frames among the native ones, in each version.

use coroner::{CauseKind, Report, Thread, WaitKind};

use crate::check;
use crate::support::*;

const VERSIONS: [&str; 7] = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"];
/// Debian's, which is 3.11, has the interpreter in the executable.
const SYSTEM: &str = "/usr/bin/python3";

/// Each interpreter, and a workshop that has the extension for it.
fn pythons() -> impl Iterator<Item = (String, Workshop)> {
    let path = |it| {
        format!(
            "{}/../../target/python-{it}/bin/python",
            env!("CARGO_MANIFEST_DIR")
        )
    };
    let all = VERSIONS.map(path).into_iter().chain([SYSTEM.into()]);
    all.filter_map(|python| {
        let script = format!(
            r#"headers=$({python} -c 'import sysconfig; print(sysconfig.get_path("include"))')
            gcc -g -O1 -shared -fPIC -I"$headers" native.c -o native.so"#
        );
        let workshop = Workshop::after(&[KERNEL_CORES, &python], &script)?;
        Some((python, workshop))
    })
}

fn crashed(workshop: &Workshop, command: &str) -> Report {
    workshop.run(&format!("rm -f core; {command}"));
    let report = workshop.report();
    crate::json::check_against_schema(&report);
    report
}

/// As `FILE:LINE FUNCTION`.
fn interpreted(thread: &Thread) -> Vec<String> {
    let frames = thread
        .frames
        .iter()
        .filter(|it| it.language.as_deref() == Some("python"));
    let words = |it: &coroner::Frame| {
        Some(format!(
            "{}:{} {}",
            it.file.as_ref()?,
            it.line?,
            it.function.as_ref()?
        ))
    };
    frames.map(|it| words(it).unwrap()).collect()
}

/// The same for each thread, from lines that have `File "FILE", line LINE` and `in FUNCTION`.
fn printed(text: &str, heading: &str) -> Vec<Vec<String>> {
    let frame = |line: &str| {
        let (file, rest) = line.split_once("File \"")?.1.split_once("\", line ")?;
        let (line, function) = rest.split_once(" in ")?;
        let function = function.replace("\\xf6", "ö").replace("\\xdf", "ß");
        Some(format!("{file}:{} {function}", line.trim_end_matches(',')))
    };
    let threads = text.split(heading).skip(1);
    let stacks = threads.map(|it| Vec::from_iter(it.lines().filter_map(frame)));
    stacks.filter(|it| !it.is_empty()).collect()
}

#[test]
fn the_frames_are_those_that_python_prints_and_stand_in_call_order() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("crash {python} -X faulthandler calls_native.py read_null"),
        );
        let own = printed(&workshop.run("cat run.out"), "(most recent call first)");
        let text = report.text().to_string();
        let gil = report.runtime.python.as_ref().unwrap().gil_holder;
        check!(
            report,
            report.crash.summary == "Null pointer read in read_null: found is null",
            !own.is_empty()
                && own.iter().all(|it| report
                    .threads
                    .iter()
                    .any(|thread| interpreted(thread) == *it)),
            calls(
                &report,
                &[
                    "read_null",
                    "größe",
                    "<lambda>",
                    "call_back",
                    "total",
                    "<module>"
                ]
            ),
            interpreted(&report.threads[1])
                .iter()
                .any(|it| it.ends_with("calls_native.py:22 wait_for_work")),
            calls(&report, &["_PyEval_EvalFrameDefault"]) && !text.contains("_PyEval_"),
            gil == Some(report.threads[0].id),
        );
    }
}

#[test]
fn the_extension_is_blamed_for_what_it_asks_of_the_interpreter() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("crash {python} calls_native.py pass_null"),
        );
        check!(report, blames(&report, "pass_null"));
        let report = crashed(
            &workshop,
            &format!("crash {python} calls_native.py give_up"),
        );
        let message = report.crash.message.as_deref();
        check!(
            report,
            blames(&report, "give_up"),
            message == Some("Fatal Python error: give_up: the table is out of order")
        );
    }
}

#[test]
fn the_interpreters_lock_may_be_part_of_a_deadlock() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("hang {python} calls_native.py deadlock"),
        );
        let cause = report.crash.cause.as_ref().map(|it| &it.kind);
        let mut waits = report.threads.iter().filter_map(|it| it.waiting.as_ref());
        // A free-threaded build turns the lock on for an extension such as this.
        check!(
            report,
            cause == Some(&CauseKind::Deadlock),
            waits.any(|it| it.on == WaitKind::Gil && it.owner == report.process.pid),
            report.crash.signature.as_deref() == Some("deadlock | call_locked | hold_registry"),
        );
    }
}

#[test]
fn a_thread_wants_the_interpreters_lock_between_its_waits_too() {
    for (python, workshop) in pythons() {
        if !(python.contains("python-3.15/") || python == SYSTEM) || !have(&["gdb"]) {
            continue;
        }
        let report = crashed(
            &workshop,
            &format!(
                "start_stuck {python} calls_native.py deadlock
                gdb -nx -batch -p $PID -ex 'break pthread_cond_timedwait' -ex continue -ex delete -ex 'gcore core'"
            ),
        );
        let mut waits = report.threads.iter().filter_map(|it| it.waiting.as_ref());
        check!(
            report,
            waits.any(|it| it.on == WaitKind::Gil && it.owner == report.process.pid)
        );
    }
}

#[test]
fn a_thread_may_end_with_the_interpreters_lock() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("hang {python} calls_native.py lose_the_lock"),
        );
        // These do not record the thread's id.
        let is_known = !["3.9", "3.10"]
            .iter()
            .any(|it| python.contains(&format!("python-{it}/")));
        let cause = report.crash.cause.as_ref().map(|it| &it.kind);
        check!(
            report,
            cause == is_known.then_some(&CauseKind::AbandonedLock),
            report.runtime.python.as_ref().unwrap().gil_holder.is_none()
        );
    }
}

#[test]
fn a_recursion_inside_the_interpreter_is_shown_and_signs_the_crash() {
    // Later versions check their native stack.
    for (python, workshop) in pythons().filter(|it| it.0.contains("python-3.10/")) {
        let report = crashed(
            &workshop,
            &format!("crash {python} without_extension.py nest"),
        );
        let (signature, text) = (
            report.crash.signature.clone().unwrap(),
            report.text().to_string(),
        );
        let stack = text.split_once("\nStack\n").unwrap().1;
        check!(
            report,
            signature.split(" | ").any(|it| it == "list_repr"),
            stack.contains("list_repr"),
            stack.contains(" occur ")
        );
    }
}

#[test]
fn faulthandlers_log_is_not_called_another_crashs() {
    for (python, workshop) in pythons().filter(|it| it.0 == SYSTEM || it.0.contains("python-3.14/"))
    {
        let script = format!(
            r#"crash {python} -X faulthandler without_extension.py measure; "$ANALYZE" --json core --log run.out"#
        );
        let report: Report = serde_json::from_str(&workshop.run(&script)).unwrap();
        check!(
            report,
            report.warnings.iter().all(|it| it.code != "log-mismatch"),
            report.crash.signature.as_deref() == Some("measure")
        );
    }
}

#[test]
fn a_call_through_ctypes_is_blamed_on_the_python_code() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("crash {python} without_extension.py measure"),
        );
        check!(
            report,
            report
                .crash
                .summary
                .starts_with("Null pointer read in measure"),
            report.crash.signature.as_deref() == Some("measure")
        );
        let report = crashed(
            &workshop,
            &format!("crash {python} without_extension.py give_up"),
        );
        check!(
            report,
            blames(&report, "give_up"),
            // This build has overwritten its only pointer to the text.
            python.contains("python-3.9/")
                || report.crash.message.as_deref()
                    == Some("Fatal Python error: the ledger is closed")
        );
    }
}

#[test]
fn a_subinterpreters_frames_are_inside_those_that_entered_it() {
    for (python, workshop) in pythons() {
        let report = crashed(
            &workshop,
            &format!("crash {python} without_extension.py enter"),
        );
        check!(
            report,
            calls(&report, &["inner", "<module>", "enter", "<module>"])
        );
    }
}

#[test]
fn a_thread_that_is_not_stopped_has_its_frames() {
    for (python, workshop) in pythons() {
        let script = format!(
            r#"start_stuck {python} without_extension.py fill_pipe; "$ANALYZE" --json --pid $PID"#
        );
        if have(&[ROOT]) {
            let report: Report = serde_json::from_str(&workshop.run(&script)).unwrap();
            check!(
                report,
                interpreted(&report.threads[0])
                    .iter()
                    .any(|it| it.ends_with(" fill_pipe"))
            );
        }
    }
}

#[test]
fn pystack_finds_the_same_frames() {
    if !have(&["pystack"]) {
        return;
    }
    // It does not know the newest.
    for (python, workshop) in pythons().filter(|it| !it.0.contains("3.15")) {
        let report = crashed(
            &workshop,
            &format!("crash {python} calls_native.py read_null"),
        );
        let mut theirs = printed(
            // It reads only ASCII names.
            &workshop
                .run(&format!(
                    "pystack --no-color core core $(readlink -f {python})"
                ))
                .replace("\0\0\0\0\0", "größe"),
            "Traceback for thread",
        );
        theirs.iter_mut().for_each(|it| it.reverse());
        theirs.sort();
        let mut ours = Vec::from_iter(report.threads.iter().map(interpreted));
        ours.sort();
        assert_eq!(ours, theirs, "{python}");
    }
}
