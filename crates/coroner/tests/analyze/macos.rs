//! Real Mach-O programs, crashed in an emulator that writes each of macOS's formats. No Mac is
//! involved.

use coroner::{Address, FoundBy, Kind, Options, Report, Role, Symbols};

use crate::cases::Case;
use crate::check;
use crate::support::*;

const TOOLS: &[&str] = &["clang-19", "ld64.lld-19", "dsymutil-19", UNICORN];
/// They need no more of libc than `testdata/mac/system.c` has.
const CASES: &str = "null_chain.c null_inlined.c null_global.c null_argument.c null_call.c null_result.c \
    null_element.c write_to_literal.c trap.c recursion.c null_member.cpp";

pub fn mac(script: &str) -> Option<Workshop> {
    Workshop::after(TOOLS, script)
}

pub fn chain(arch: &str, rest: &str) -> Option<Workshop> {
    mac(&format!(
        "for_mac {arch} -O2 chain.c; link_for_mac {arch} chain.o; {rest}"
    ))
}

fn every_format(arch: &str) {
    if !have(TOOLS) {
        return;
    }
    let runs: Vec<_> = CASES
        .split_whitespace()
        .flat_map(|case| {
            [
                (case, "-O0"),
                (case, "-O2"),
                (case, "-O2 -fomit-frame-pointer"),
            ]
        })
        .collect();
    let failures = in_parallel(&runs, |&(file, level)| {
        let (mut workshop, case) = (Workshop::new(), Case::read(file));
        workshop.run(&format!(
            "cp \"$TESTDATA\"/crashes/{{keep.h,{file}}} .; for_mac {arch} {level} -fno-exceptions -fno-rtti {file} -o prog.o; link_for_mac {arch} prog.o
             crash_on_mac lldb lldb kernel kernel ips ips text text"
        ));
        let misses = ["lldb", "kernel", "ips", "text"].map(|format| {
            let report = workshop.analyze(format, Options::default());
            crate::json::check_against_schema(&report);
            // Signals and their codes are another system's, and a report has no memory.
            let is_unnamed = report
                .crash
                .culprit
                .as_ref()
                .is_none_or(|culprit| culprit.expression.is_none());
            let is_excused = |key: &&str| {
                matches!(*key, "signal" | "code" | "says")
                    || (report.dump.format == "apple-report" && *key == "culprit" && is_unnamed)
            };
            let misses: Vec<_> = case
                .misses(&report, level != "-O0")
                .into_iter()
                .filter(|key| !is_excused(key))
                .collect();
            (!misses.is_empty()).then(|| {
                format!(
                    "{file} {level} as {format} misses {misses:?} in {}\n{}",
                    workshop.keep().display(),
                    report.text()
                )
            })
        });
        misses.into_iter().flatten().collect::<Vec<_>>()
    });
    assert!(
        failures.concat().is_empty(),
        "{}",
        failures.concat().join("\n")
    );
}

#[test]
fn arm64() {
    every_format("arm64");
}

#[test]
fn x86_64() {
    every_format("x86_64");
}

#[test]
fn lldb_reads_the_same_stack_from_our_cores() {
    for arch in ["arm64", "x86_64"] {
        let Some(workshop) =
            chain(arch, "dsymutil-19 prog; crash_on_mac lldb").filter(|_| have(&["lldb-19"]))
        else {
            return;
        };
        let report = workshop.report();
        check_chain(&report);
        check!(
            report,
            report.crash.thread_id == Some(9001),
            report.crash.exception.as_deref() == Some("EXC_BAD_ACCESS")
        );
        let theirs = workshop.run("lldb-19 -x -b -c core prog -o bt");
        let places = theirs
            .rsplit("(lldb) bt")
            .next()
            .unwrap()
            .lines()
            .filter_map(|line| line.split_once(" at chain.c:"));
        let lines: Vec<_> = places
            .map(|(_, place)| place.split([':', ' ']).next().unwrap().parse().ok())
            .collect();
        assert_eq!(
            lines,
            frames(&report)
                .iter()
                .map(|frame| frame.line)
                .collect::<Vec<_>>(),
            "{theirs}"
        );

        // Without the file, the plugin serves what LLDB has made of it.
        workshop.run("$ANALYZE lldb -x -b core -o 'shell rm core' -o 'analyze export served.json'");
        let served: Report = serde_json::from_str(&workshop.run("cat served.json")).unwrap();
        check!(
            served,
            served.dump.format == "live" && served.dump.os == "macos",
            calls(&served, &["store_balance", "settle", "main"])
        );
    }
}

#[test]
fn symbols_come_from_bundles_archives_and_fat_files() {
    let fat = "mv prog arm; for_mac x86_64 chain.c -o x.o; link_for_mac x86_64 x.o; llvm-lipo-19 -create prog arm -output fat; mv fat prog";
    for arrangement in [
        "dsymutil-19 prog; rm chain.o; llvm-strip-19 prog",
        "mkdir -p store/a; dsymutil-19 prog -o store/a/other.dSYM; mv prog store/renamed; rm chain.o",
        "mkdir store; mv prog chain.o store",
        &format!("dsymutil-19 prog; {fat}; rm chain.o arm"),
        "llvm-ar-19 --format=darwin rcs libchain.rlib chain.o; rm chain.o; link_for_mac arm64 libchain.rlib; crash_on_mac lldb",
    ] {
        let Some(workshop) = chain(
            "arm64",
            &format!("crash_on_mac lldb; {arrangement}; mkdir -p store"),
        ) else {
            return;
        };
        let report = workshop.analyze("core", Options::default().symbols(workshop.path("store")));
        check_chain(&report);
        check!(report, report.warnings.is_empty());
    }
}

#[test]
fn another_builds_files_are_not_used() {
    let rebuild = "sed -i 's/int balance/char pad[9999]; int balance/; s/return amount;/return amount * amount * 77 + account->id;/; 1i\\\\' chain.c";
    let Some(workshop) = chain(
        "arm64",
        &format!("crash_on_mac lldb; {rebuild}; for_mac arm64 -O0 chain.c"),
    ) else {
        return;
    };
    let report = workshop.report();
    check_chain_without_dwarf(&report);
    check!(
        report,
        warns(&report, "missing-debug-info"),
        frames(&report).iter().all(|frame| frame.line.is_none())
    );
    workshop.run("link_for_mac arm64 chain.o; dsymutil-19 prog");
    let report = workshop.report();
    check!(
        report,
        warns(&report, "build-id-mismatch"),
        frames(&report).iter().all(|frame| frame.function.is_none())
    );
}

#[test]
fn a_kernel_core_holds_its_own_code_and_symbols() {
    let Some(workshop) = chain("arm64", "crash_on_mac kernel; rm prog chain.o") else {
        return;
    };
    let report = workshop.report();
    check_chain_without_dwarf(&report);
    check!(
        report,
        report.crash.thread_id == Some(2),
        frames(&report)[1..]
            .iter()
            .all(|frame| frame.found_by == FoundBy::Cfi)
    );
}

#[test]
fn the_caller_of_the_system_is_blamed() {
    let source = r#"cat >caller.c <<'END'
        unsigned long strlen(const char *); void __assert_rtn(const char *);
        char *volatile name;
        __attribute__((noinline)) int width(void) { if (CHECK && !name) __assert_rtn("Assertion failed: (name)"); return strlen(name) + 1; }
        int main(void) { return width() + 1; }
END"#;
    for arch in ["arm64", "x86_64"] {
        let build = |check: u8| {
            format!(
                "for_mac {arch} -O1 -DCHECK={check} caller.c; link_for_mac {arch} caller.o; crash_on_mac lldb lldb kernel kernel ips ips"
            )
        };
        let Some(workshop) = mac(&format!("{source}\n{}", build(0))) else {
            return;
        };
        let blames_width = |report: &Report| {
            report
                .blamed_frame()
                .is_some_and(|frame| is_named(frame, "width"))
                && frames(report)[0].role == Role::Runtime
        };
        for report in
            ["lldb", "kernel", "ips"].map(|format| workshop.analyze(format, Options::default()))
        {
            check!(
                report,
                report.crash.kind == Kind::NullDereference,
                blames_width(&report),
                report.warnings.is_empty()
            );
        }
        workshop.run(&build(1));
        let [kernel, ips] =
            ["kernel", "ips"].map(|format| workshop.analyze(format, Options::default()));
        check!(
            kernel,
            kernel.crash.summary == "Assertion failed in width: Assertion failed: (name)"
        );
        check!(
            ips,
            ips.crash.kind == Kind::AssertionFailure,
            blames_width(&ips)
        );
    }
}

#[test]
fn a_report_alone_shows_where_the_pointer_was_loaded() {
    let script = r#"cat >walk.c <<'END'
        long object[3];
        __attribute__((noinline)) void walk(void *object) { __asm__ volatile("ldr x8, [%0, #0x10]\n ldr x9, [x8]" :: "r"(object) : "x8", "x9"); }
        int main(void) { walk(object); return 0; }
END
        for_mac arm64 -O1 walk.c; link_for_mac arm64 walk.o; crash_on_mac ips crash.ips; rm prog walk.o"#;
    let Some(workshop) = mac(script) else { return };
    let report = workshop.analyze("crash.ips", Options::default());
    let culprit = report.crash.culprit.as_ref().unwrap();
    check!(
        report,
        report.crash.summary == "Null pointer read in walk"
            && report.crash.instruction.as_ref().unwrap().text == "ldr x9, [x8]",
        culprit.register.as_deref() == Some("x8") && culprit.value == Some(Address(0)),
        culprit.origin[0].text == "ldr x8, [x0, #0x10]",
        report.modules[0].symbols == Some(Symbols::Missing) && calls(&report, &["walk", "main"]),
    );
}

#[test]
fn reports_as_people_save_and_paste_them() {
    let Some(workshop) = chain("x86_64", "crash_on_mac ips ips text text; rm prog chain.o") else {
        return;
    };
    for (original, edit) in [
        ("ips", "sed 's/$/\\r/'"),
        ("ips", "iconv -t UTF-16"),
        ("ips", "cat text - chain.c"),
        ("ips", "tail -n +2"),
        ("ips", "gzip"),
        ("text", "sed 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/'"),
        ("text", "sed 's/^/    /; 1i It crashed:\\n```'"),
        ("text", "sed '/^ *0x.* - /!s/\\t/ /; /^[0-9]/s/  */ /g'"),
        ("text", "cat - text"),
        ("text", "sed '1i {\"bug_type\":\"109\"}'"),
    ] {
        workshop.run(&format!("{edit} <{original} >edited"));
        let report = workshop.analyze("edited", Options::default());
        check_chain_without_dwarf(&report);
        assert_eq!(
            report,
            workshop.analyze(original, Options::default()),
            "{edit}"
        );
    }
    for (input, words) in [
        ("head -c 900 ips", "cut off"),
        (r#"echo '{"bug_type":"298"}'"#, "not supported"),
    ] {
        assert!(
            workshop
                .run(&format!("{input} >bad; $ANALYZE bad 2>&1 || true"))
                .contains(words)
        );
    }
}

#[test]
fn run_waits_for_the_systems_report() {
    waits_for_the_report("SEGV", 139);
}

#[test]
fn a_kill_for_code_signing_has_a_report_too() {
    waits_for_the_report("KILL", 137);
}

/// The report of an earlier process with the same id comes first.
fn waits_for_the_report(signal: &str, status: u8) {
    let script = r#"
        export HOME=$PWD; reports=Library/Logs/DiagnosticReports; mkdir -p $reports; crash_on_mac ips $reports/another.ips
        export -f crash_on_mac; ulimit -c 0
        ANALYZE_CAPTURE=rerun $ANALYZE run -- bash -c "(sleep 0.3; export CRASH_PID=\$\$; crash_on_mac ips $reports/namesake.ips
            CRASH_PARENT=\$PPID crash_on_mac ips $reports/prog.ips) & kill -$SIGNAL \$\$" 2>log || echo $? >status"#;
    let Some(workshop) = chain("arm64", &format!("SIGNAL={signal}; {script}")) else {
        return;
    };
    let (bundle, report) = workshop.bundle("crashes");
    check_chain_without_dwarf(&report);
    check!(
        report,
        bundle.ends_with(format!("bash-{}", report.process.pid.unwrap())),
        std::fs::read(bundle.join("crash.ips")).unwrap()
            == std::fs::read(workshop.path("Library/Logs/DiagnosticReports/prog.ips")).unwrap()
    );
    assert_eq!(
        workshop.run("cat status; grep -c 'Null pointer write' log"),
        format!("{status}\n1\n")
    );
}

#[test]
fn a_breakpad_file_stands_in_for_lost_objects() {
    let script = r#"crash_on_mac lldb; rm chain.o
        id=$(llvm-dwarfdump-19 --uuid prog | cut -d' ' -f2 | tr -d -); start=$(llvm-nm-19 prog | grep ' _settle' | cut -c12-16)
        printf '%s\n' "MODULE mac arm64 ${id}0 prog" 'FILE 0 chain.c' "FUNC $start 20 0 settle" "$start 20 9 0" >prog.sym"#;
    let Some(workshop) = chain("arm64", script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        is_named(&frames(&report)[0], "settle"),
        frames(&report)[0].line == Some(9)
    );
}

#[test]
fn the_wrappers_own_report_is_not_the_newest() {
    let script = r#"export HOME=$PWD; reports=Library/Logs/DiagnosticReports; mkdir -p $reports empty
        CRASH_NAME=rustc crash_on_mac ips $reports/rustc.ips; touch -d -1min $reports/rustc.ips
        CRASH_NAME=analyze-rustc crash_on_mac ips $reports/analyze-rustc.ips
        cd empty; PATH= $ANALYZE --json >../taken.json"#;
    let Some(workshop) = chain("arm64", script) else {
        return;
    };
    let report: Report = serde_json::from_str(&workshop.run("cat taken.json")).unwrap();
    check!(
        report,
        report
            .process
            .executable
            .as_ref()
            .unwrap()
            .ends_with("/rustc")
    );
}

#[test]
fn a_calls_landing_pad_is_found_in_the_compact_tables() {
    let source = r#"extern "C" { void __gxx_personality_v0() {} void __cxa_begin_catch() {} void __cxa_end_catch() {} }
        [[gnu::weak]] void risky(int *at) { *at = 1; }
        int before(int *at) { try { risky(at); } catch (...) { return 1; } return 0; }
        int guarded(int *at) { try { risky(at); } catch (...) { return 2; } return 0; }
        int main() { int fine; return before(&fine) + guarded(nullptr); }"#;
    for arch in ["arm64", "x86_64"] {
        let Some(workshop) = mac(&format!(
            "echo '{source}' >pads.cpp; for_mac {arch} pads.cpp; link_for_mac {arch} pads.o; crash_on_mac lldb"
        )) else {
            return;
        };
        let dump = dump::Dump::open(&workshop.path("core")).unwrap();
        let store = symbols::Store::new(symbols::Search::default());
        let space = symbols::AddressSpace::new(&dump, Some(&workshop.path("")), &store);
        let report = workshop.analyze("core", Options::default());
        let site = |index: usize| report.threads[0].frames[index].address.unwrap().0 - 1;
        let mut exceptions = symbols::Exceptions::new(&space);

        let pad = exceptions.landing_pad(site(1)).unwrap();
        assert!(pad > site(1));
        assert_eq!(space.function_entry(pad), space.function_entry(site(1)));
        assert_eq!(exceptions.landing_pad(site(2)), None);
    }
}
