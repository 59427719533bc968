//! The `analyze` command inside real debuggers. `ANALYZE_GDB` and `ANALYZE_LLDB` choose other builds of them.

use coroner::{Kind, Report};

use crate::check;
use crate::support::{CORES, TOOLCHAINS, Toolchain, Workshop, calls, have, in_parallel, testdata};

struct Debugger {
    name: &'static str,
    needs: &'static [&'static str],
    /// Runs a file of commands, and goes on after one that fails.
    batch: &'static str,
    load_from_checkout: &'static str,
    start: &'static str,
    connect: &'static str,
    where_am_i: &'static str,
    select_first_thread: &'static str,
}

const GDB: Debugger = Debugger {
    name: "gdb",
    needs: &["gdb", "gdb-multiarch"],
    batch: r#"mapfile -t lines <commands; options=(-nx -batch -iex 'set debuginfod enabled off' "${lines[@]/#/-ex=}")"#,
    load_from_checkout: "source $TESTDATA/../gdb-scripts/analyze.py",
    start: "run",
    connect: "set sysroot /usr/aarch64-linux-gnu\ntarget remote 127.0.0.1:$PORT",
    where_am_i: "frame",
    select_first_thread: "thread 1",
};

const LLDB: Debugger = Debugger {
    name: "lldb",
    needs: &["lldb-19"],
    batch: r#"echo "script lldb.debugger.SetAsync(False)
command source -e false -c false commands
quit" >session; options=(-x -O 'settings set auto-confirm true' -s session); exec </dev/null"#,
    load_from_checkout: "command script import $TESTDATA/../lldb-scripts/analyze.py",
    start: "process launch",
    connect: "target modules search-paths add / /usr/aarch64-linux-gnu/\ngdb-remote 127.0.0.1:$PORT",
    where_am_i: "frame info",
    select_first_thread: "thread select 1",
};

impl Debugger {
    /// What `launcher ARGUMENTS` prints for these commands, in which shell variables are `$UPPER_CASE`.
    fn session_in(&self, workshop: &Workshop, launcher: &str, arguments: &str, commands: &str) -> String {
        let commands = commands.replace("$c", "\\$c").replace("$f", "\\$f");
        let (before, program) = launcher.rsplit_once(';').unwrap_or((":", launcher));
        let script = format!(
            "{before}; cat >commands <<END\n{commands}\nEND\n{}\n{program} \"${{options[@]}}\" {arguments} 2>&1 || true",
            self.batch
        );
        let output = workshop.run(&script);
        assert!(!output.contains("Traceback") && !output.contains("Python Exception"), "{output}");
        output
    }

    fn session(&self, workshop: &Workshop, arguments: &str, commands: &str) -> String {
        self.session_in(workshop, &format!("$ANALYZE {}", self.name), arguments, commands)
    }

    /// The debugger on its own, with no plugin loaded.
    fn bare(&self) -> &'static str {
        if self.name == "gdb" { "${ANALYZE_GDB:-gdb}" } else { "${ANALYZE_LLDB:-lldb-19}" }
    }
}

fn exported(workshop: &Workshop, output: &str) -> Report {
    let json = std::fs::read(workshop.path("report.json")).unwrap_or_else(|_| panic!("no report:\n{output}"));
    serde_json::from_slice(&json).unwrap()
}

#[track_caller]
fn says(output: &str, words: &[&str]) {
    let mut rest = output;
    for word in words {
        rest = rest.split_once(word).unwrap_or_else(|| panic!("{word:?} is missing, or out of order:\n{output}")).1;
    }
}

/// What must be the same in two runs of one crash, whose mappings lie at different addresses.
fn facts(report: &Report) -> impl PartialEq + std::fmt::Debug {
    let (crash, blamed) = (&report.crash, report.blamed_frame());
    (
        (crash.kind.clone(), crash.access.clone(), crash.address.filter(|address| address.0 < 1 << 24)),
        blamed.map(|frame| (frame.function.clone(), frame.line)),
        crash.culprit.as_ref().and_then(|culprit| culprit.expression.clone()),
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Core,
    Live,
    Qemu,
}

fn compare_with_the_command_line(debugger: &Debugger, source: Source) {
    const SAMPLE: &str = "null_chain.c null_inlined.c null_in_libc.c null_in_thread.c null_call.c write_to_literal.c \
        use_after_unmap.c failed_assertion.c mapped_file_shrank.c overflow_in_thread.c";
    let toolchain: &Toolchain = &TOOLCHAINS[if source == Source::Qemu { 2 } else { 0 }];
    if !have(debugger.needs) || !have(toolchain.needs) {
        return;
    }
    let cases = std::env::var("CORONER_CASES").unwrap_or(SAMPLE.into());
    let differences = in_parallel(&Vec::from_iter(cases.split_whitespace()), |case| {
        let mut workshop = Workshop::new();
        let build = toolchain.script(case, "2", "")?;
        workshop.run(&format!("cp \"$TESTDATA\"/crashes/{{keep.h,{case}}} .; {build}"));
        let commands = format!("analyze\n{}\nanalyze export report.json", debugger.where_am_i);
        let output = match source {
            Source::Core => debugger.session(&workshop, "core", &commands),
            Source::Live => debugger.session(&workshop, "./prog", &format!("{}\n{commands}", debugger.start)),
            Source::Qemu => debugger.session_in(
                &workshop,
                &format!("serve_in_qemu ./prog; $ANALYZE {}", debugger.name),
                "./prog",
                &format!("{}\ncontinue\n{commands}", debugger.connect),
            ),
        };
        let (expected, report) = (workshop.analyze("core", toolchain.options()), exported(&workshop, &output));
        crate::json::check_against_schema(&report);
        let place = expected.blamed_frame().and_then(|frame| frame.function.clone());
        let (_, after_report) = output.rsplit_once("\nStack").unwrap_or_default();
        let selected = after_report.lines().find(|line| line.starts_with('#') || line.starts_with("frame #"));
        let is_selected = place.is_none_or(|place| selected.is_some_and(|line| line.contains(&place)));
        let is_same = facts(&report) == facts(&expected) && (report.dump.format == "live") == (source != Source::Core);
        (!is_same || !is_selected || !output.contains(&report.crash.summary)).then(|| {
            format!("{case} in {}: {:?}\n{:?}\n{output}", workshop.keep().display(), facts(&expected), facts(&report))
        })
    });
    let differences: Vec<_> = differences.into_iter().flatten().collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn variables_hook_and_saved_reports(debugger: &Debugger) {
    let Some(workshop) = Workshop::after(debugger.needs, "gcc -g -O2 chain.c -o prog") else { return };
    let commands = format!(
        "analyze hook on\n{}\np $culprit\np (long)$fault_address + 1000\nanalyze bt\nanalyze export 'my report.json'\n\
         analyze export prog\nanalyze --json\nanalyze hook off\ncontinue\nanalyze load 'my report.json'\n\
         analyze load chain.c\nhelp analyze",
        debugger.start
    );
    says(
        &debugger.session(&workshop, "./prog", &commands),
        &[
            "Null pointer write in store_balance: account is null",
            "(struct account *)",
            "1024",
            "> 0  store_balance",
            "__libc_start_main",
            "Saved the report in my report.json",
            "prog: this file is not a report, so it was not replaced",
            r#""code":"SEGV_MAPERR""#,
            "Null pointer write in store_balance: account is null",
            "> 0  store_balance",
            "chain.c: this is not a report",
            "Selects the frame to blame",
            "Save the report as JSON",
        ],
    );
}

fn a_handled_fault_is_left_to_its_handler(debugger: &Debugger) {
    let Some(workshop) = Workshop::after(debugger.needs, "gcc -g faults_on_purpose.c -o prog") else { return };
    let output = debugger.session(&workshop, "./prog", &format!("{}\nanalyze\nanalyze bt\ncontinue", debugger.start));
    let exit = if debugger.name == "gdb" { "exited normally" } else { "exited with status = 0" };
    says(
        &output,
        &["Write to read-only memory in main", "has a handler for SIGSEGV, so the fault may be handled", exit],
    );
}

fn the_crashed_thread_is_found_from_another(debugger: &Debugger) {
    let build = r#"cp "$TESTDATA"/crashes/{keep.h,null_in_thread.c} .; gcc -g -pthread null_in_thread.c -o prog"#;
    let Some(workshop) = Workshop::after(debugger.needs, build) else { return };
    let first = debugger.select_first_thread;
    let commands = format!("{}\n{first}\nanalyze bt\nanalyze export report.json", debugger.start);
    let output = debugger.session(&workshop, "./prog", &commands);
    let report = exported(&workshop, &output);
    check!(report, report.crash.kind == Kind::NullDereference, !calls(&report, &["main"]));
    says(&output, &[&format!("Stack of thread {}", report.process.pid.unwrap()), " main"]);
}

fn what_goes_wrong_gets_one_line(debugger: &Debugger) {
    let Some(workshop) = Workshop::after(debugger.needs, "gcc -g chain.c -o prog") else { return };
    let commands = format!("analyze\nanalyze --wat\nanalyze 'open\nb settle\n{}\nanalyze\nanalyze bt", debugger.start);
    says(
        &debugger.session(&workshop, "./prog", &commands),
        &["analyze: there is no process", "'--wat' found; try", "No closing quotation", "No crash: ", "run_batch"],
    );
    let with = |environment: &str| {
        let commands = format!("{}\nanalyze", debugger.load_from_checkout);
        debugger.session_in(&workshop, &format!("env {environment} {}", debugger.bare()), "./prog", &commands)
    };
    says(&with("ANALYZE_BIN=$ANALYZE"), &["analyze: there is no process"]);
    says(&with("ANALYZE_BIN=./absent"), &["ANALYZE_BIN is ./absent, which is not an executable"]);
    says(&with("-u ANALYZE_BIN PATH=/usr/bin"), &["binary is not on the PATH"]);
    says(&with("ANALYZE_BIN=true"), &["true and this plugin are of different versions"]);
}

fn installed_scripts_load(debugger: &Debugger) {
    let script = r#"HOME="$PWD/my home" XDG_DATA_HOME= $ANALYZE plugin install >lines"#;
    let Some(workshop) = Workshop::after(debugger.needs, script) else { return };
    let lines = std::fs::read_to_string(workshop.path("lines")).unwrap();
    let line = lines.lines().skip_while(|line| !line.contains(&format!(".{}init", debugger.name))).nth(1).unwrap();
    let commands = format!("{line}\n{line}\nanalyze load {}/report-v1.json", testdata().display());
    let output = debugger.session_in(&workshop, &format!("ANALYZE_BIN=$ANALYZE {}", debugger.bare()), "", &commands);
    says(&output, &["Null pointer read in zip_of"]);
}

/// With its file gone, the core is served by the debugger like a live process.
fn a_deleted_core_is_served(debugger: &Debugger) {
    let Some(workshop) = Workshop::after(&[CORES, debugger.needs[0]], "gcc -g -O2 chain.c -o prog; crash ./prog")
    else {
        return;
    };
    let output = debugger.session(&workshop, "core", "shell rm core\nanalyze export report.json");
    let report = exported(&workshop, &output);
    check!(report, report.dump.format == "live");
    crate::support::check_chain(&report);
}

macro_rules! in_each_debugger {
    ($($test:ident),*) => {
        in_each_debugger!(gdb, GDB: $($test),*);
        in_each_debugger!(lldb, LLDB: $($test),*);
    };
    ($module:ident, $debugger:ident: $($test:ident),*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(&super::$debugger) })*
        }
    };
}

fn on_a_core(debugger: &Debugger) {
    compare_with_the_command_line(debugger, Source::Core);
}

fn on_a_live_process(debugger: &Debugger) {
    compare_with_the_command_line(debugger, Source::Live);
}

fn behind_qemu(debugger: &Debugger) {
    compare_with_the_command_line(debugger, Source::Qemu);
}

in_each_debugger!(
    on_a_core,
    on_a_live_process,
    behind_qemu,
    variables_hook_and_saved_reports,
    a_handled_fault_is_left_to_its_handler,
    the_crashed_thread_is_found_from_another,
    what_goes_wrong_gets_one_line,
    installed_scripts_load,
    a_deleted_core_is_served
);

#[test]
fn gdbserver_gives_its_mappings_and_handlers() {
    let Some(workshop) = Workshop::after(&["gdb", "gdbserver"], "gcc -g faults_on_purpose.c -o prog") else { return };
    let output = GDB.session(
        &workshop,
        "./prog",
        "set sysroot /\ntarget remote | gdbserver - ./prog\ncontinue\nanalyze\ncontinue",
    );
    says(
        &output,
        &["Write to read-only memory in main", "4 KiB of read-only memory", "may be handled", "exited normally"],
    );
}
