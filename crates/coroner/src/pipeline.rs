//! From a dump to its report.

use std::path::Path;

use dump::{Dump, Signal, Warning};
use report::{Address, Report, Symbols, build};
use rustc_hash::FxHashSet;
use symbols::{AddressSpace, Detail, Module, Store};

pub(crate) fn report(dump: &Dump, folder: Option<&Path>, store: &Store) -> Report {
    std::thread::scope(|scope| {
        // It is only a head start, so it does not matter if no thread can be had.
        let _ = std::thread::Builder::new().spawn_scoped(scope, || dump.cpu.warm_up());
        let space = address_space(dump, folder, store);
        let stacks = unwind::stacks(&space);
        let (crash, runtime, threads) = diagnose::diagnose(&space, stacks);

        let frames = threads.iter().flat_map(|thread| &thread.frames);
        let with_frames: FxHashSet<_> =
            frames.filter_map(|frame| Some(frame.address?.0.wrapping_sub(frame.offset?.0))).collect();
        let is_used = |module: &Module| module.is_main || with_frames.contains(&module.range.start);
        let all = space.modules().iter().chain(space.generated_modules().filter(|module| is_used(module)));
        let placed = all.filter(|module| !module.lacks_base);
        let mut modules: Vec<_> = placed.map(|module| describe(&space, module, is_used(module))).collect();
        modules.sort_by_key(|module| module.base);
        modules.dedup();
        let used: Vec<_> = space.modules().iter().filter(|module| is_used(module)).collect();
        let of_modules = symbols::warnings(&space, &used, &suspects(&threads[0]));
        let warnings = dump
            .warnings
            .iter()
            .cloned()
            .chain(of_modules)
            .chain(unnamed_code(&space, &threads[0]))
            .chain(limits(dump));
        let mut report = build!(Report {
            schema_version: report::SCHEMA_VERSION,
            dump: build!(report::Dump { format: dump.format.into(), os: dump.os.into(), arch: dump.cpu.name.into() }),
            process: process(&space),
            crash,
            runtime,
            modules,
            warnings: warnings
                .map(|Warning { code, message }| build!(report::Warning { code: code.into(), message }))
                .collect(),
            threads,
        });
        report.crash.signature = report::signature(&report);
        report
    })
}

/// Gives the dump's crashed thread the log's names, unless the log is of another crash.
pub(crate) fn join(dump: &mut Dump, log: Dump, folder: Option<&Path>, store: &Store) {
    let space = address_space(dump, folder, store);
    let frames = unwind::join(&space, &unwind::stacks(&space)[0], &log);
    let pids = dump.process.pid.zip(log.process.pid).filter(|(ours, theirs)| ours != theirs);
    // A Mac turns one exception into either signal for a bad access.
    let signal =
        |dump: &Dump| dump.stop.map(|stop| if stop.signal == Signal::Bus { Signal::Segmentation } else { stop.signal });
    let is_same_stop = signal(dump) == signal(&log) || frames.iter().flatten().any(|frame| frame.is_interrupted);
    let message = match (frames.filter(|_| is_same_stop), pids) {
        (None, _) => Some("The log is of another crash, with another signal or stack, so it was not used.".into()),
        (Some(frames), pids) => {
            dump.join(log, frames);
            pids.map(|(ours, theirs)| {
                format!("The log is of process {theirs}, not {ours}. Its names are right only if both crashed alike.")
            })
        }
    };
    dump.warnings.extend(message.map(|message| Warning { code: "log-mismatch", message }));
}

fn address_space<'a>(dump: &'a Dump, folder: Option<&Path>, store: &'a Store) -> AddressSpace<'a> {
    let space = AddressSpace::new(dump, folder, store);
    let sources = runtimes::code_sources(&space);
    space.with_sources(sources)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn process(space: &AddressSpace) -> report::Process {
    let process = &space.dump.process;
    let main = space.main_module().map(|module| &*module.path);
    build!(report::Process {
        pid: process.pid,
        executable: main.or(process.started_as.as_deref()).map(text),
        command_line: (!process.arguments.is_empty()).then(|| process.arguments.join(" ")),
        arguments: process.arguments.clone(),
        annotations: process
            .annotations
            .iter()
            .cloned()
            .map(|(key, value)| build!(report::Annotation { key, value }))
            .collect(),
    })
}

fn describe(space: &AddressSpace, module: &Module, is_used: bool) -> report::Module {
    let binary = is_used.then(|| space.binary(module)).flatten().map(|(binary, _)| binary);
    build!(report::Module {
        path: text(&module.path),
        base: Address(module.range.start),
        id: module.printed_id(),
        symbols: is_used.then(|| match binary.map(|binary| binary.detail()) {
            Some(Detail::Dwarf) => Symbols::Dwarf,
            Some(Detail::Breakpad) => Symbols::Breakpad,
            Some(Detail::SymbolTable) => Symbols::SymbolTable,
            Some(Detail::Exports) => Symbols::Exports,
            Some(Detail::Nothing) => Symbols::None,
            None => Symbols::Missing,
        }),
        binary: binary.and_then(|binary| binary.path()).map(text),
        debug_file: binary.and_then(|binary| binary.debug_path()).map(text),
        verified: binary.map(|_| module.is_verified()),
    })
}

fn suspects(crashed: &report::Thread) -> Vec<u64> {
    let own = crashed.frames.iter().filter(|frame| frame.role == report::Role::Program);
    own.filter_map(|frame| Some(frame.address?.0)).collect()
}

fn unnamed_code(space: &AddressSpace, crashed: &report::Thread) -> Option<Warning> {
    let outside = crashed.frames.iter().filter(|frame| frame.module.is_none() && frame.function.is_none());
    let address = outside.filter_map(|frame| frame.address).find(|address| space.is_code(address.0) != Some(false))?;
    // Without any modules, all code is outside them.
    space.main_module().filter(|_| space.dump.log.is_none()).map(|_| runtimes::unnamed_code(space, address.0))
}

fn limits(dump: &Dump) -> Option<Warning> {
    (!dump.cpu.analyses_instructions && !dump.is_only_a_log()).then(|| Warning {
        code: "unsupported-instructions",
        message: format!(
            "Instruction analysis is not supported for {}, so there is no culprit. Use a debugger for that.",
            dump.cpu.name
        ),
    })
}
