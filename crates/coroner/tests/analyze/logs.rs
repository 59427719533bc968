//! Julia's and cargo's logs, debuggers' transcripts, and logs that are joined to a dump. Julia's own
//! traces are held to their cores in `jit.rs`.

use coroner::{Access, Address, Analyzer, Kind, Options, Report, Role};

use crate::check;
use crate::logs_wrapped::{however_wrapped, read, sample};
use crate::support::*;

#[test]
fn julia_on_a_mac_aligned_and_cut_by_hand() {
    let report = however_wrapped(&sample("julia-1.10-macos.md"));
    check!(
        report,
        report.dump.os == "macos"
            && report.process.pid == Some(4021)
            && report.crash.kind == Kind::Unknown,
        report.crash.code.as_deref() == Some("SEGV_ACCERR")
            && report.crash.summary.contains("null pointers too"),
        frames(&report).len() == 7 && frames(&report).iter().all(|frame| frame.address.is_none()),
        calls(
            &report,
            &["typekeyvalue_hash", "llvm::orc::run", "top-level scope"]
        ) && frames(&report)[0].inlined,
        report.crash.signature.as_deref() == Some("typekeyvalue_hash | lookup_typevalue | step!"),
        report.runtime.julia.as_ref().unwrap().version.as_deref() == Some("1.10.4"),
        warns(&report, "truncated-dump")
            && report.warnings[0]
                .message
                .ends_with("analyze run -- julia '/Users/USER/My Models/run.jl'"),
    );
    let beheaded =
        read(sample("julia-1.10-macos.md").replace("typekeyvalue_hash  ", "...\nhash")).unwrap();
    check!(
        beheaded,
        beheaded.crash.summary.contains("probably under hash")
    );
}

#[test]
fn julia_on_windows() {
    let report = however_wrapped(&sample("julia-1.11-windows.log"));
    check!(
        report,
        report.dump.os == "windows"
            && report.crash.exception.as_deref() == Some("EXCEPTION_ACCESS_VIOLATION"),
        report.crash.address.is_none()
            && frames(&report)[0].address == Some(Address(0x1f2_a6c3_1b2e)),
        report.crash.signature.as_deref() == Some("leaf") && frames(&report).len() == 11,
        frames(&report)[4..]
            .iter()
            .all(|frame| frame.role == Role::Runtime),
    );
}

#[test]
fn signals_and_codes_are_each_systems_own() {
    for (header, signal, code, kind) in [
        (
            "[1] signal 7 (128): Bus error",
            "SIGBUS",
            Some("SI_KERNEL"),
            Kind::NonCanonicalAddress,
        ),
        (
            "[1] signal (7.2): Bus error",
            "SIGBUS",
            Some("BUS_ADRERR"),
            Kind::PastEndOfFile,
        ),
        (
            "[1] signal 10 (1): Bus error: 10",
            "SIGBUS",
            Some("BUS_ADRALN"),
            Kind::Unknown,
        ),
        (
            "[1] signal 11 (2): Segmentation fault",
            "SIGSEGV",
            Some("SEGV_ACCERR"),
            Kind::ProtectionViolation,
        ),
        (
            "[1] signal 11 (128): Segmentation fault",
            "SIGSEGV",
            Some("SI_KERNEL"),
            Kind::Unknown,
        ),
        (
            "[1] signal 11 (0): Segmentation fault",
            "SIGSEGV",
            Some("SI_USER"),
            Kind::Killed,
        ),
        (
            "[1] signal (4.2): Illegal instruction",
            "SIGILL",
            Some("ILL_ILLOPN"),
            Kind::IllegalInstruction,
        ),
        ("[1] signal 22: SIGABRT", "SIGABRT", None, Kind::Abort),
        (
            "Assertion failed: (n), function f, file a.c, line 1.\n\n[1] signal (6): Abort trap: 6",
            "SIGABRT",
            None,
            Kind::AssertionFailure,
        ),
        (
            "free(): invalid pointer\n\n[1] signal (6.-6): Aborted",
            "SIGABRT",
            Some("SI_TKILL"),
            Kind::HeapCorruption,
        ),
        (
            "terminate called after throwing an instance of 'int'\n[1] signal 6 (-6): Aborted",
            "SIGABRT",
            Some("SI_TKILL"),
            Kind::UncaughtException,
        ),
    ] {
        let report = read(format!(
            "{header}\nin expression starting at none:1\nrun at /app/run.jl:2\n"
        ))
        .unwrap();
        check!(
            report,
            report.crash.signal.as_deref() == Some(signal),
            report.crash.code.as_deref() == code,
            report.crash.kind == kind
        );
    }
}

#[test]
fn lldb_on_a_mac_in_rustc() {
    let whole = sample("lldb-rustc-macos.log");
    let only_the_stop = whole.lines().skip(3).take(4).collect::<Vec<_>>().join("\n");
    for report in [however_wrapped(&whole), however_wrapped(&only_the_stop)] {
        check!(
            report,
            report.crash.summary
                == "Null pointer read in llvm::AArch64RegisterBankInfo::isLoadFromFPType: x8 is null",
            report.dump.arch == "aarch64"
                && report.crash.instruction.as_ref().unwrap().text == "ldr x9, [x8]",
            report
                .text()
                .to_string()
                .contains("LLVM was working, in codegen unit ledger.3f9a1c-cgu.0"),
        );
    }
}

#[test]
fn real_transcripts_agree_with_the_core() {
    let script = r#"gcc -g -O2 chain.c -o prog; crash ./prog
        printf '%s\n' 'set width 50' run 'x/2i $pc' 'info registers' bt up 'x/i $pc' | script -qec 'gdb -nx -q -iex "set height 0" -iex "set confirm off" ./prog' /dev/null >gdb.log
        gdb -nx -batch -ex 'set disassembly-flavor intel' -ex 'thread apply all bt' -ex 'x/i $pc' -ex 'info registers' prog core >gdb-core.log 2>&1
        lldb-19 -x -b -o run -k bt -k 'disassemble -p' -k quit ./prog >lldb.log 2>&1"#;
    let Some(workshop) = Workshop::after(&["gcc", "gdb", "lldb-19", "script", CORES], script)
    else {
        return;
    };
    let core = workshop.report();
    for log in ["gdb.log", "gdb-core.log", "lldb.log"] {
        let report = however_wrapped(&workshop.run(&format!("cat {log}")));
        check_chain_without_dwarf(&report);
        let (blamed, culprit) = (
            report.blamed_frame().unwrap(),
            report.crash.culprit.as_ref().unwrap(),
        );
        check!(
            report,
            is_named(blamed, "store_balance")
                && blamed.inlined
                && blamed.line == Some(6)
                && !frames(&report)[1].inlined,
            report.crash.access == Some(Access::Write) && report.crash.size == Some(4),
            culprit.register == core.crash.culprit.as_ref().unwrap().register
                && culprit.value == Some(Address(0)),
            report.crash.signature == core.crash.signature,
        );
    }
}

#[test]
fn rustc_under_cargo() {
    let script = r#"mkdir -p ledger/src ledger/boom/src; cd ledger; cp ../explosive_macro.rs boom/src/lib.rs
        printf '[package]\nname = "boom"\n[lib]\nproc-macro = true\n' >boom/Cargo.toml
        printf '[package]\nname = "my-ledger"\n[workspace]\n[dependencies]\nboom.path = "boom"\n' >Cargo.toml
        echo 'boom::explode!();' >src/lib.rs; ulimit -c 0; unset CARGO_MAKEFLAGS
        RUSTC_WRAPPER="$WRAPPER" cargo build --offline 2>/dev/null || true
        cargo build --offline --color always 2>../log || true"#;
    let Some(workshop) = Workshop::after(&["cargo"], script) else {
        return;
    };
    let (log, (_, core)) = (
        workshop.run("cat log"),
        workshop.bundle("ledger/target/crashes"),
    );
    let report = however_wrapped(&log);
    check!(
        report,
        report.crash.signature == core.crash.signature
            && report.runtime.rustc == core.runtime.rustc,
        frames(&report)[0].role == Role::Handler && warns(&report, "unverified-binary"),
    );
    // On another machine, the macro's library is another build.
    workshop.run("for macro in ledger/target/debug/deps/libboom-*.so; do rm $macro; cp $WRAPPER $macro; done");
    let report = read(&log).unwrap();
    check!(
        report,
        warns(&report, "build-id-mismatch"),
        report.blamed_frame().unwrap().function.is_none()
    );

    let report = however_wrapped(&log[log.find("could not compile").unwrap()..]);
    let krate = report.runtime.rustc.as_ref().unwrap().crate_name.as_deref();
    check!(
        report,
        krate == Some("my_ledger"),
        frames(&report).is_empty(),
        report.crash.signal.as_deref() == Some("SIGSEGV")
    );
}

#[test]
fn a_text_without_a_crash_says_what_it_has() {
    for (text, words) in [
        (
            "test result: ok. 3 passed\nsignal 11: Unused\n",
            "no crash in it",
        ),
        (
            "* thread #1, stop reason = breakpoint 1.1\n",
            "no crash in it",
        ),
        (
            "12:00 JIT session error: Duplicate definition of symbol 'f'\n",
            "\"JIT session error: Duplicate definition of symbol 'f'\"; no fault ended the process, so there is no core to capture",
        ),
        (
            "thread 'main' (7) panicked at m.rs:3:52:\r\nno stock\r\n",
            "m.rs:3:52: no stock\"; if that aborted the process, capture it",
        ),
        (
            "[7] signal 15: Terminated\nrun at /app/run.jl:2\n",
            "no core to capture",
        ),
        (
            "run.sh: line 3: 77 Segmentation fault      (core dumped) ./app\n",
            "analyze run -- COMMAND",
        ),
        (
            "ERROR: LoadError: Package Shop errored during testing (received signal: 11)\n",
            "analyze run -- COMMAND",
        ),
        (
            "#0  0x0000000000401126 in main () at a.c:3\n",
            "only a stack",
        ),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_first_of_several_crashes_from_stdin() {
    let script = r#"cat "$TESTDATA"/logs/{lldb-rustc-macos.log,julia-1.11-windows.log} | gzip | "$ANALYZE" -"#;
    let text = Workshop::new().run(script);
    assert!(
        text.starts_with("Null pointer read")
            && text.contains("The log has 2 crashes. This is the one at line 4."),
        "{text}"
    );
}

#[test]
fn a_log_names_the_jit_frames_of_an_apple_report() {
    let script = r#"for_mac arm64 -O2 chain.c; link_for_mac arm64 chain.o; crash_on_mac ips crash.ips; rm prog
        sed -i -E 's/"symbol": *"(settle|run_batch)"/"unknown": 0/g' crash.ips
        printf '%s\n' '[1] signal (11.2): Segmentation fault: 11' 'in expression starting at /app/run.jl:9' \
          'store! at /app/run.jl:1 [inlined]' 'settle at /app/run.jl:2' 'batch at /app/run.jl:3' 'main at /app/prog (unknown line)' >log
        sed 's/(11.2): Segmentation fault: 11/(6): Abort trap: 6/' log >other"#;
    let Some(workshop) = Workshop::after(&["clang-19", "ld64.lld-19", UNICORN], script) else {
        return;
    };
    let analyzer = Analyzer::new(Options::default()).unwrap();
    let joined = |log| {
        analyzer
            .analyze_with_log(workshop.path("crash.ips"), workshop.path(log))
            .unwrap()
    };
    let (alone, report) = (
        workshop.analyze("crash.ips", Options::default()),
        joined("log"),
    );
    check!(alone, !calls(&alone, &["settle"]));
    check!(
        report,
        report
            .crash
            .summary
            .starts_with("Null pointer write in store!")
            && calls(&report, &["settle", "batch", "main"]),
        report.crash.instruction.as_ref().unwrap().text
            == alone.crash.instruction.as_ref().unwrap().text,
        frames(&report)[2].address == frames(&alone)[1].address
            && frames(&report)[2].line == Some(3),
    );
    let other = joined("other");
    check!(
        other,
        warns(&other, "log-mismatch"),
        other.threads == alone.threads
    );
}

#[test]
fn a_log_names_the_jit_frames_of_julias_minidump() {
    let script = r#"cp "$TESTDATA"/julia/null_load.jl .; ulimit -c 0; export JULIA_DEPOT_PATH=$PWD/depot:
        lldb-19 -x -b -O 'settings set target.preload-symbols false' -o 'process launch -e log' -k 'process save-core --plugin-name=minidump --style=stack dump' \
          -k continue -k quit -- "$(realpath "$(which julia)")" --startup-file=no null_load.jl"#;
    let Some(workshop) = Workshop::after(&["julia", "lldb-19"], script) else {
        return;
    };
    let report: Report =
        serde_json::from_str(&workshop.run(r#""$ANALYZE" dump --log log --json"#)).unwrap();
    check!(
        report,
        calls(
            &report,
            &[
                "leaf", "middle", "helper", "outer", "entry", "do_call", "main"
            ]
        ) && !warns(&report, "log-mismatch"),
        report.crash.signature.as_deref() == Some("leaf")
            && report.blamed_frame().unwrap().address.is_some(),
    );
}

#[test]
fn only_the_faults_own_frames_and_message_count() {
    let died =
        "process didn't exit successfully: `tests` (signal: 6, SIGABRT: process abort signal)";
    for (log, summary, signature) in [
        (
            "[1] signal (22): SIGABRT\ncrt_sig_handler at C:/src\\signals-win.c:95\nabort at C:\\Windows\\msvcrt.dll (unknown line)\nprotect at C:/src\\memory.cpp:78".into(),
            "Abort in protect",
            "protect",
        ),
        (
            "[1] signal 11 (1): Segmentation fault\nfclose at /lib/libc.so.6 (unknown line)\nunknown function (ip: (nil))\nCrashed at 10:45".into(),
            "SIGSEGV in fclose:",
            "fclose",
        ),
        (
            "[1] signal 11 (1): Segmentation fault\n#3 at /app/a.jl:1\nforeach at ./abstractarray.jl:9\nwork at /app/a.jl:2".into(),
            "SIGSEGV in #3:",
            "closure in a.jl | work",
        ),
        (
            "app(5,0x16e) malloc: *** error for object 0x60: double free\napp(5,0x16e) malloc: *** set a breakpoint\n[5] signal (6): Abort trap: 6\n__pthread_kill at /usr/lib/system/libsystem_kernel.dylib (unknown line)".into(),
            "Heap corruption detected in __pthread_kill:",
            "__pthread_kill | malloc: *** error for object double free",
        ),
        (
            "error: rustc interrupted by SIGSEGV, printing backtrace\n/ci/librustc_driver-1.so(+0xbf)[0xff00bf]\nlinux-vdso.so.1(__kernel_rt_sigreturn+0x0)[0xfff7e0]".into(),
            "SIGSEGV in unnamed code:",
            "(no stack: SIGSEGV in rustc)",
        ),
        (format!("thread 'a' panicked at a.rs:1:5:\nassertion failed: n\nok\n{died}"), "Abort", "(no stack: SIGABRT in tests)"),
        (
            format!("thread 'a' panicked at a.rs:1:5:\nassertion failed: n\nthread 'a' panicked at b.rs:2:5:\npanic in a function that cannot unwind\n{}{died}", "1: f\nat ./a.rs:1\n".repeat(20)),
            "Rust panic: thread 'a' panicked at a.rs:1:5: assertion failed: n",
            "(no stack: SIGABRT in tests) | assert(n)",
        ),
    ] {
        let report = read::<String>(log).unwrap();
        check!(report, report.crash.summary.starts_with(summary), report.crash.signature.as_deref() == Some(signature));
    }
}

#[test]
fn two_workers_traces_are_kept_apart() {
    let lines = [
        "[1N] signal 11 (1): Segmentation fault",
        "leafN at /app/a.jl:1",
        "rootN at /app/a.jl:2",
    ];
    let both = lines.map(|line| {
        ["2", "3"]
            .map(|worker| format!("  From worker N:\t{line}\n").replace('N', worker))
            .concat()
    });
    let report = read(both.concat()).unwrap();
    check!(
        report,
        frames(&report).len() == 2,
        calls(&report, &["leaf2", "root2"]),
        warns(&report, "several-crashes")
    );
}

#[test]
fn a_transcript_of_another_bug_is_not_joined() {
    let script = "gcc -g bugs.c -o prog; crash ./prog 1 0; for bug in 1 2; do gdb -nx -batch -ex run -ex bt --args ./prog $bug 0 >$bug.log; done";
    let Some(workshop) = Workshop::after(&["gcc", "gdb", CORES], script) else {
        return;
    };
    for (log, is_refused) in [("1.log", false), ("2.log", true)] {
        let report = Analyzer::new(Options::default())
            .unwrap()
            .analyze_with_log(workshop.path("core"), workshop.path(log))
            .unwrap();
        check!(
            report,
            warns(&report, "log-mismatch") == is_refused,
            report.threads == workshop.report().threads || !is_refused
        );
        check!(
            report,
            report.crash.summary == workshop.report().crash.summary
        );
    }
}

#[test]
fn a_transcript_of_several_stops_gives_the_crash_with_its_own_frames() {
    let log = "Program received signal SIGTRAP, Trace/breakpoint trap.\npause_here () at a.c:3\n\
        (gdb) bt\n#0  pause_here () at a.c:3\n#1  0x0000555555555150 in main () at a.c:20\n(gdb) c\nContinuing.\n\n\
        Program received signal SIGSEGV, Segmentation fault.\n0x0000555555555131 in load (p=0x0) at a.c:7\n\
        (gdb) run\nStarting program: /srv/a\n\nBreakpoint 1, setup () at a.c:12\n\
        (gdb) bt\n#0  setup () at a.c:12\n#1  0x0000555555555160 in main () at a.c:19\n";
    let report = read(log).unwrap();
    let functions: Vec<_> = report.threads[0]
        .frames
        .iter()
        .map(|frame| frame.function.as_deref())
        .collect();
    assert_eq!(functions, [Some("load")]);
}
