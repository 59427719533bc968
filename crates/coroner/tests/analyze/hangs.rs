//! Who waits for whom, and waits that only look like a hang.

use coroner::{CauseKind, Kind, Options, Report, Thread, WaitKind};

use crate::check;
use crate::support::*;

const C: &str = "gcc -g -O2 waits.c -o prog -pthread";

fn hung(workshop: &Workshop, arguments: &str) -> Report {
    workshop.run(&format!("rm -f core; hang {arguments}"));
    let report = workshop.report();
    crate::json::check_against_schema(&report);
    report
}

fn cause(report: &Report) -> Option<CauseKind> {
    Some(report.crash.cause.as_ref()?.kind.clone())
}

/// Whether the first line or a note has each of these.
fn says(report: &Report, words: &[&str]) -> bool {
    let text = format!("{} {}", report.crash.summary, report.crash.notes.join(" "));
    words.iter().all(|it| text.contains(it))
}

#[track_caller]
fn running<'r>(threads: &'r [Thread], function: &str) -> &'r Thread {
    let runs = |it: &&Thread| it.frames.iter().any(|it| is_named(it, function));
    threads.iter().find(runs).expect(function)
}

/// Whether the one in `function` waits on this kind of thing, which the one in `owner` has.
#[track_caller]
fn waits(threads: &[Thread], function: &str, on: WaitKind, owner: Option<&str>) -> bool {
    let waiting = running(threads, function).waiting.as_ref();
    let owner = owner.map(|it| running(threads, it).id);
    waiting.is_some_and(|it| it.on == on && it.owner == owner)
}

#[track_caller]
fn check_cycle(report: &Report) {
    check!(
        report,
        cause(report) == Some(CauseKind::Deadlock),
        report.crash.signature.as_deref() == Some("deadlock | left_first | right_first"),
        waits(
            &report.threads,
            "left_first",
            WaitKind::Mutex,
            Some("right_first")
        ),
        says(
            report,
            &[
                "holds left and waits for right",
                "holds right and waits for left"
            ]
        ),
    );
}

#[test]
fn every_kind_of_mutex_names_its_owner() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES], C) else {
        return;
    };
    for kind in [
        "cycle",
        "recursive",
        "robust",
        "inheriting",
        "both-inheriting",
    ] {
        check_cycle(&hung(&workshop, &format!("./prog {kind}")));
    }
}

#[test]
fn musls_waits_are_known_though_its_mutex_has_no_owner() {
    let script = "musl-gcc -g -O2 waits.c -o prog -pthread";
    let Some(workshop) = Workshop::after(&[KERNEL_CORES, "musl-gcc"], script) else {
        return;
    };
    let report = hung(&workshop, "./prog cycle");
    check!(
        report,
        cause(&report).is_none(),
        waits(&report.threads, "left_first", WaitKind::Mutex, None)
    );
    let report = hung(&workshop, "./prog idle");
    check!(
        report,
        waits(&report.threads, "idle", WaitKind::Condition, None),
        waits(&report.threads, "sleeper", WaitKind::Sleep, None),
        waits(&report.threads, "listener", WaitKind::Io, None)
    );
}

#[test]
fn symbols_are_enough_with_any_glibc() {
    let mut builds = vec![(String::new(), "-static".to_owned())];
    builds.extend(["2.17", "2.28", "2.39"].map(old_glibc));
    for (root, flags) in builds {
        let script = format!("gcc -O2 {flags} waits.c -o prog -pthread");
        let needs = if root.is_empty() { "gcc" } else { &root };
        let Some(workshop) = Workshop::after(&[KERNEL_CORES, needs], &script) else {
            return;
        };
        check_cycle(&hung(&workshop, "./prog cycle"));
        let report = hung(&workshop, "./prog join");
        check!(
            report,
            waits(
                &report.threads,
                "main",
                WaitKind::Thread,
                Some("wants_left")
            )
        );
    }
}

#[test]
fn without_symbols_a_lock_goes_by_its_address() {
    for flags in ["", "-static"] {
        let script = format!("gcc -s -O2 {flags} waits.c -o prog -pthread");
        let Some(workshop) = Workshop::after(&[KERNEL_CORES], &script) else {
            return;
        };
        let report = hung(&workshop, "./prog cycle");
        check!(
            report,
            cause(&report) == Some(CauseKind::Deadlock),
            says(&report, &["holds the mutex at 0x"])
        );
    }
}

#[test]
fn gos_idle_threads_wait_for_nobody() {
    let script = r#"GOCACHE=$PWD/cache go build -o prog idle.go; start_stuck ./prog; "$ANALYZE" --json --pid $PID >report"#;
    let Some(workshop) = Workshop::after(&["go", ROOT], script) else {
        return;
    };
    let report: Report = serde_json::from_str(&workshop.run("cat report")).unwrap();
    let waits = Vec::from_iter(report.threads.iter().filter_map(|it| it.waiting.as_ref()));
    check!(
        report,
        cause(&report).is_none(),
        !waits.is_empty(),
        waits.iter().all(|it| it.owner.is_none())
    );
}

#[test]
fn the_first_thread_of_a_fork_may_still_release_what_it_held() {
    let Some(workshop) = Workshop::after(&[ROOT], C) else {
        return;
    };
    let child = |case: &str| -> Report {
        let script = format!(
            r#"start_stuck ./prog {case}; PID=$(xargs </proc/$PID/task/$PID/children); await_rest; "$ANALYZE" --json --pid $PID"#
        );
        serde_json::from_str(&workshop.run(&script)).unwrap()
    };
    let report = child("fork");
    check!(
        report,
        cause(&report) == Some(CauseKind::AbandonedLock),
        says(&report, &["before a fork"])
    );
    let report = child("fork-and-go-on");
    check!(report, cause(&report).is_none());
}

#[test]
fn a_lock_on_a_file_is_no_input_or_output() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES, "gcc"], C) else {
        return;
    };
    workshop.run("hang ./prog flock");
    let report = workshop.report();
    check!(
        report,
        waits(&report.threads, "flock", WaitKind::FileLock, None)
    );
}

#[test]
fn a_write_is_not_cut_short_and_a_deleted_program_keeps_its_names() {
    let script = r#"mkfifo pipe; exec 3<>pipe; start_stuck sh -c 'exec ./prog write >pipe' 3<&-; rm prog
        "$ANALYZE" --json --pid $PID >report; exec 4<pipe 3<&-; test "$(wc -c <&4)" = 1048576; cat report"#;
    let Some(workshop) = Workshop::after(&["gcc"], C) else {
        return;
    };
    let report: Report = serde_json::from_str(&workshop.run(script)).unwrap();
    check!(report, waits(&report.threads, "main", WaitKind::Io, None));
}

#[test]
fn a_watchdog_is_not_blamed_on_either_cpu() {
    for toolchain in [&TOOLCHAINS[0], &TOOLCHAINS[2]] {
        let (compiler, crash) = (toolchain.compilers[0].1, toolchain.crash);
        let script = format!("{compiler} -g -O2 waits.c -o prog -pthread; {crash} ./prog watched");
        let Some(workshop) = Workshop::after(toolchain.needs, &script) else {
            return;
        };
        let options = || match toolchain.arch {
            "aarch64" => Options::default()
                .sysroot(ARM_SYSROOT)
                .executable(workshop.path("prog")),
            _ => Options::default(),
        };
        let report = workshop.analyze("core", options());
        check_cycle(&report);
        check!(
            report,
            report.crash.kind == Kind::Abort,
            report.crash.summary.starts_with("Deadlock")
        );
        workshop.run(&format!("rm core; {crash} ./prog watched-join"));
        let report = workshop.analyze("core", options());
        check!(
            report,
            cause(&report) == Some(CauseKind::Deadlock),
            waits(
                &report.threads,
                "main",
                WaitKind::Thread,
                Some("wants_left")
            )
        );
    }
}

#[test]
fn a_cycle_may_pass_through_any_wait_with_an_owner() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES], C) else {
        return;
    };
    for (case, function, on, owner, name) in [
        ("reader", "reader", WaitKind::Rwlock, "writer", "table"),
        (
            "writers",
            "second_writer",
            WaitKind::Rwlock,
            "writer",
            "table",
        ),
        ("join", "main", WaitKind::Thread, "wants_left", "left"),
        ("relock", "woken", WaitKind::Mutex, "main", "left"),
        ("stream", "printer", WaitKind::Mutex, "main", "left"),
        ("heap", "pay", WaitKind::Mutex, "pay", "payer->lock"),
    ] {
        let report = hung(&workshop, &format!("./prog {case}"));
        check!(
            report,
            cause(&report) == Some(CauseKind::Deadlock),
            waits(&report.threads, function, on, Some(owner)),
            says(&report, &[&format!("waits for {name},")]),
        );
    }
}

#[test]
fn a_lock_is_abandoned_only_if_no_other_process_can_have_it() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES], C) else {
        return;
    };
    let report = hung(&workshop, "./prog abandoned");
    check!(
        report,
        cause(&report) == Some(CauseKind::AbandonedLock),
        report.crash.signature.as_deref() == Some("abandoned lock | wants_left"),
    );
    let report = hung(&workshop, "./prog shared");
    check!(
        report,
        cause(&report).is_none(),
        waits(&report.threads, "main", WaitKind::Mutex, None)
    );
}

#[test]
fn a_time_limit_or_a_slow_holder_is_no_deadlock() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES], C) else {
        return;
    };
    let report = hung(&workshop, "./prog timed");
    let patient = running(&report.threads, "patient").waiting.as_ref();
    check!(
        report,
        cause(&report).is_none(),
        patient.is_some_and(|it| it.timed)
    );
    let report = hung(&workshop, "./prog slow");
    check!(
        report,
        cause(&report).is_none(),
        says(
            &report,
            &[
                "5 threads wait for left",
                "holds it, and waits for input or output, in listener"
            ]
        ),
    );
}

#[test]
fn an_idle_pool_is_shown_once() {
    let Some(workshop) = Workshop::after(&[KERNEL_CORES], C) else {
        return;
    };
    let report = hung(&workshop, "./prog idle");
    let all = report.text().all_threads(true).to_string();
    let markdown = workshop.run(r#""$ANALYZE" --markdown --all-threads core"#);
    check!(
        report,
        cause(&report).is_none(),
        report.threads.len() == 25,
        waits(&report.threads, "idle", WaitKind::Condition, None),
        waits(&report.threads, "sleeper", WaitKind::Sleep, None),
        waits(&report.threads, "dozer", WaitKind::Sleep, None),
        waits(&report.threads, "counted", WaitKind::Semaphore, None),
        waits(&report.threads, "listener", WaitKind::Io, None),
        [all, markdown]
            .iter()
            .all(|it| it.contains("20 threads") && it.matches(" idle").count() == 1),
    );
}

#[test]
fn a_fault_leads_even_beside_a_deadlock() {
    let script = format!("{C}; crash ./prog fault");
    let Some(workshop) = Workshop::after(&[CORES], &script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        report
            .crash
            .summary
            .starts_with("Null pointer read in watchdog"),
        cause(&report).is_none(),
        says(&report, &["The process also has a deadlock"]),
    );
}

#[test]
fn the_cpp_librarys_locks_have_their_own_names() {
    for build in ["g++ -O0", "g++ -O2", "clang++-19 -O2 -stdlib=libc++"] {
        let script = format!("{build} -std=c++17 -g waits.cpp -o prog -pthread");
        let Some(workshop) = Workshop::after(&[KERNEL_CORES, "g++", "clang++-19"], &script) else {
            return;
        };
        let report = hung(&workshop, "./prog cycle");
        check!(
            report,
            waits(&report.threads, "evict", WaitKind::Mutex, Some("report")),
            says(&report, &["waits for this->log"]),
            // libc++ builds a shared mutex from a condition, which has no owner.
            build.contains("libc++") || says(&report, &["Deadlock", "waits for this->entries"]),
        );
        let report = hung(&workshop, "./prog future");
        check!(report, cause(&report).is_none());
    }
}

#[test]
fn in_rust_only_a_live_guard_shows_an_owner() {
    for flags in ["-g", "-g -O", "-O"] {
        let script = format!("rustc {flags} waits.rs -o prog");
        let Some(workshop) = Workshop::after(&[KERNEL_CORES], &script) else {
            return;
        };
        for case in ["statics", "shared"] {
            let report = hung(&workshop, &format!("./prog {case}"));
            check!(
                report,
                report.crash.signature.as_deref()
                    == Some("deadlock | waits::restock | waits::sell"),
                waits(&report.threads, "sell", WaitKind::Mutex, Some("restock")),
            );
        }
        let report = hung(&workshop, "./prog upgrade");
        check!(
            report,
            says(
                &report,
                &[
                    "Deadlock in waits::reprice",
                    "PRICES, which it holds itself"
                ]
            )
        );
        let report = hung(&workshop, "./prog field");
        check!(report, says(&report, &["Deadlock in waits::sell_twice"]));
        let report = hung(&workshop, "./prog empty-field");
        check!(report, cause(&report).is_none());
        let report = hung(&workshop, "./prog dropped");
        check!(
            report,
            cause(&report).is_none(),
            waits(
                &report.threads[..],
                "restock_carefully",
                WaitKind::Mutex,
                Some("__libc_start_main_impl")
            ),
            says(
                &report,
                &["holds it, and waits for a timer, in waits::hold_stock"]
            ),
        );
        let report = hung(&workshop, "./prog condition");
        let mut all = report.threads.iter().filter_map(|it| it.waiting.as_ref());
        check!(
            report,
            waits(&report.threads, "await_opening", WaitKind::Condition, None),
            all.any(|it| it.on == WaitKind::Mutex && it.owner.is_none()),
        );
    }
}

#[test]
fn julias_tasks_wait_for_each_other() {
    for julia in ["julia", "julia-lts"] {
        let Some(workshop) = Workshop::after(&[KERNEL_CORES, julia], ":") else {
            return;
        };
        let run = |case| {
            hung(
                &workshop,
                &format!(r#"{julia} --startup-file=no "$TESTDATA"/julia/tasks.jl {case}"#),
            )
        };
        let report = run("cycle");
        check!(
            report,
            report.crash.signature.as_deref() == Some("deadlock | restock | sell"),
            says(&report, &["holds stock and waits for till"]),
        );
        let report = run("abandoned");
        check!(
            report,
            cause(&report) == Some(CauseKind::AbandonedLock),
            says(&report, &["await_stock"])
        );
        let report = run("idle");
        check!(
            report,
            cause(&report).is_none(),
            waits(&report.tasks, "serve", WaitKind::Channel, None),
            waits(&report.tasks, "count_stock", WaitKind::Sleep, None),
            waits(
                &report.tasks,
                "await_stock",
                WaitKind::Mutex,
                Some("count_stock")
            ),
        );
    }
}

#[test]
fn a_running_process_goes_on_as_before() {
    let Some(workshop) = Workshop::after(&["gcc"], C) else {
        return;
    };
    let examine = |case: &str| -> Report {
        let json = workshop.run(&format!(
            r#"start_stuck ./prog {case}; "$ANALYZE" --json --pid $PID
            await_rest; test "$(grep -h TracerPid /proc/$PID/task/*/status | sort -u | tr -d '\t')" = TracerPid:0
            test ! -e core"#
        ));
        serde_json::from_str(&json).unwrap()
    };
    check_cycle(&examine("cycle"));
    // The kernel would end this wait with EINTR, and the program with it.
    let report = examine("epoll");
    check!(
        report,
        report.crash.signature.is_none(),
        waits(&report.threads, "main", WaitKind::Io, None)
    );
    let still_stopped = r#"start_stuck ./prog cycle; kill -STOP $PID; "$ANALYZE" --pid $PID | grep -q Deadlock
        until grep -q 'State:.T' /proc/$PID/status; do kill -0 $PID; sleep 0.02; done; kill -CONT $PID; await_rest"#;
    workshop.run(still_stopped);
}

#[test]
fn a_refusal_says_what_is_in_the_way() {
    let Some(workshop) = Workshop::after(&["strace", ROOT, "setpriv"], C) else {
        return;
    };
    for (script, words) in [
        (r#""$ANALYZE" --pid 4194305"#, "no such process"),
        (
            r#"start_stuck strace -o /dev/null ./prog epoll; child=$(cat /proc/$PID/task/$PID/children)
            trap "kill -9 $child" EXIT; "$ANALYZE" --pid $child"#,
            "is tracing it already",
        ),
        (
            r#"start_stuck ./prog epoll; cp "$ANALYZE" .; chmod a+rx .
            setpriv --reuid 65534 ./analyze --pid $PID"#,
            "another user's",
        ),
    ] {
        let output = workshop.try_run(script);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "{said}");
    }
}

#[test]
fn at_the_time_limit_each_process_is_saved_and_ended() {
    let Some(workshop) = Workshop::after(&["gcc"], C) else {
        return;
    };
    let output =
        workshop.try_run(r#""$ANALYZE" run --timeout 5s -- sh -c './prog cycle; touch went-on'"#);
    assert_eq!(output.status.code(), Some(124), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("Deadlock")
            && !workshop.path("went-on").exists()
    );
    let json = workshop.run("cat crashes/prog-*/report.json");
    let report: Report = serde_json::from_str(&json).unwrap();
    check_cycle(&report);
    workshop.run(&format!(
        "! grep -qs 'State:.[RSTt]' /proc/{}/status",
        report.process.pid.unwrap()
    ));

    let output =
        workshop.try_run(r#"rm -r crashes; "$ANALYZE" run --timeout 1h -- sh -c 'exit 3'"#);
    assert!(output.status.code() == Some(3) && !workshop.path("crashes").exists());
}
