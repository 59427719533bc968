//! Causes that need more than one file, one thread or one version of glibc. `cases.rs` has the others.

use coroner::{CauseKind, Report};

use crate::cases::Case;
use crate::check;
use crate::support::{CORES, KERNEL_CORES, Workshop, in_parallel, old_glibc};

fn cause(report: &Report) -> Option<(CauseKind, Option<&str>)> {
    let cause = report.crash.cause.as_ref()?;
    Some((cause.kind.clone(), cause.expression.as_deref()))
}

fn notes(report: &Report, words: &str) -> bool {
    report.crash.notes.iter().any(|note| note.contains(words))
}

#[test]
fn causes_are_found_in_other_versions_of_glibc() {
    let files = [
        "freed_and_merged.c",
        "freed_and_unmapped.c",
        "freed_twice_after_a_merge.c",
        "free_of_a_local.c",
        "overrun_by_a_terminator.c",
        "null_read_before_the_free.c",
    ];
    for version in ["2.17", "2.28", "2.39"] {
        let (root, flags) = old_glibc(version);
        in_parallel(&files, |file| {
            let script = format!(
                "gcc -g -w -O2 {flags} \"$TESTDATA\"/crashes/{file} -o prog; LIBC_FATAL_STDERR_=1 crash ./prog"
            );
            let Some(workshop) = Workshop::after(&[CORES, &root], &script) else {
                return;
            };
            let report = workshop.report();
            assert_eq!(
                Case::read(file).misses(&report, true),
                [""; 0],
                "{file} with {version}:\n{}",
                report.text()
            );
        });
    }
}

#[test]
fn a_stripped_program_has_its_cause_without_a_name() {
    let script = r#"gcc -s -O2 "$TESTDATA"/crashes/freed_into_the_cache.c -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        cause(&report) == Some((CauseKind::UseAfterFree, None))
    );
}

#[test]
fn under_another_allocator_nothing_is_claimed() {
    let script =
        r#"gcc -g -O2 "$TESTDATA"/crashes/freed_and_merged.c -ljemalloc -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES, "/usr/include/jemalloc"], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        report.crash.culprit.is_some(),
        cause(&report).is_none()
    );
}

#[test]
fn only_a_library_that_was_closed_is_called_unloaded() {
    let script = r#"echo 'int hook(void) { return 1; }' >plugin.c; gcc -shared -fPIC plugin.c -o plugin.so
cat >main.c <<'C'
#include <dlfcn.h>
#include <sys/mman.h>
struct host { int (*hook)(void); } host;
int main(int count, char **words) {
  void *plugin = dlopen("./plugin.so", RTLD_NOW);
  host.hook = count > 1 ? mmap(0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : dlsym(plugin, "hook");
  count > 1 ? munmap(host.hook, 4096) : dlclose(plugin);
  return host.hook() + 1;
}
C
gcc -g main.c -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        cause(&report) == Some((CauseKind::UnloadedCode, Some("host.hook")))
    );
    workshop.run("rm core; crash ./prog generated");
    let report = workshop.report();
    check!(
        report,
        report.crash.kind == coroner::Kind::BadJump,
        cause(&report).is_none()
    );
}

#[test]
fn a_full_heap_names_its_owner() {
    let script = r#"cat >main.cpp <<'C'
#include <list>
#include <vector>
struct Editor { std::list<std::vector<char>> undo; } editor;
int main() { for (;;) editor.undo.emplace_back(10000); }
C
g++ -g -O1 main.cpp -o prog; crash prlimit --as=60000000 ./prog"#;
    let Some(workshop) = Workshop::after(&[KERNEL_CORES, "g++"], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        cause(&report) == Some((CauseKind::OutOfMemory, Some("editor.undo")))
    );
}

#[test]
fn a_shared_setting_is_not_called_the_same_object() {
    let script = r#"cat >main.c <<'C'
#include <pthread.h>
static _Atomic int is_inside;
static const char *const verbose = "verbose";
int handle(const char *level, int *job, int spins) { is_inside = 1; while (spins) {} return *job + *level; }
static void *work(void *job) { return (void *)(long)handle(verbose, job, 1); }
int main(void) {
  int job = 1; pthread_t other;
  pthread_create(&other, 0, work, &job);
  while (!is_inside) {}
  return handle(verbose, 0, 0);
}
C
gcc -g -pthread main.c -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES, "gcc"], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        notes(&report, "in handle too, with the same level"),
        !notes(&report, "same object")
    );
}

#[test]
fn other_threads_count_only_while_they_run_on_the_same_object() {
    let script = r#"cat >main.cpp <<'C'
#include <atomic>
#include <string>
#include <thread>
#include <unistd.h>
std::atomic<bool> is_inside;
struct Table {
  int *slot = nullptr;
  int update(bool crashes, bool waits) { if (crashes) return *slot; is_inside = true; for (;;) if (waits) pause(); }
} first, second;
int main(int, char **words) {
  std::string mode = words[1];
  std::thread other([&] { (mode == "other" ? second : first).update(false, mode == "waiting"); });
  while (!is_inside) {}
  usleep(200000);
  return first.update(true, false);
}
C
g++ -g -pthread main.cpp -o prog"#;
    let Some(workshop) = Workshop::after(&[CORES, "g++"], script) else {
        return;
    };
    for mode in ["same", "other", "waiting"] {
        workshop.run(&format!("rm -f core; crash ./prog {mode}"));
        let report = workshop.report();
        check!(
            report,
            notes(&report, "in Table::update too, on the same object") == (mode == "same"),
            mode == "same" || !notes(&report, " too")
        );
    }
}

#[test]
fn a_thread_that_has_called_exit_is_named() {
    let script = r#"cat >main.c <<'C'
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
int level, *volatile setting = &level;
void *work(void *unused) { for (;;) ++*setting; }
void close_down(void) { setting = 0; pause(); }
int main(void) { pthread_t thread; atexit(close_down); pthread_create(&thread, 0, work, 0); }
C
gcc -g -pthread main.c -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES], script) else {
        return;
    };
    let report = workshop.report();
    check!(
        report,
        notes(
            &report,
            &format!("Thread {} had called `exit`", report.process.pid.unwrap())
        )
    );
}

#[test]
fn markdown_leads_with_the_cause_and_hides_what_ran_over() {
    let script = r#"gcc -g -w "$TESTDATA"/crashes/overrun_of_a_global.c -o prog; crash ./prog"#;
    let Some(workshop) = Workshop::after(&[CORES], script) else {
        return;
    };
    let report = workshop.report();
    let markdown = report.markdown().to_string();
    check!(report, notes(&report, "e.example"));
    assert!(
        markdown.starts_with("# ")
            && markdown
                .lines()
                .next()
                .unwrap()
                .contains("`settings.host` ran"),
        "{markdown}"
    );
    assert!(!markdown.contains("example"), "{markdown}");
}
