//! A function on a stack, with all that tells whose it is.

use std::cell::Cell;

use crate::path::split_implementation;
use crate::rules::{self, Class};
use crate::{Language, path};

/// Every rule reads the path again, and a path ends long before this.
const LONGEST_READ: usize = 8192;

/// A function on a stack, with all that tells whose it is.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(crate) path: String,
    /// The crates that its type and its trait are from, or else its outermost namespace.
    pub(crate) crates: Vec<String>,
    pub(crate) language: Option<Language>,
    /// With forward slashes.
    pub(crate) file: Option<String>,
    pub(crate) module: Option<String>,
    circumstances: Vec<Circumstance>,
    /// A bit for each class that was asked about, and for each of those that it is in. Thousands of
    /// threads may be in one function.
    classes: Cell<(u64, u64)>,
}

/// What a rule's `where` line can ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Circumstance {
    /// It has no source file.
    NoFile,
    /// It has no source file, or one without a folder, as LLDB prints them.
    NoFolder,
    /// Its source file is not named in full.
    RelativeFile,
    /// The input does not say which module it is in.
    UnknownModule,
    /// Its module is part of macOS, iOS, Windows or Android.
    SystemModule,
    /// The process has loaded no libc, so that may be linked into the program.
    NoSharedLibc,
    /// Its module has jemalloc, tcmalloc or mimalloc linked into it.
    LinkedAllocator,
    /// The process is Julia.
    JuliaProcess,
    /// A sanitizer or Valgrind has put its own functions in place of libc's.
    Checked,
}

impl Function {
    /// `name` is demangled, and `module` is a file name.
    pub fn new(
        name: Option<&str>,
        file: Option<&str>,
        language: Option<Language>,
        module: Option<&str>,
    ) -> Function {
        let name = name.unwrap_or_default();
        let name = &name[..name.floor_char_boundary(LONGEST_READ)];
        let path = path(name);
        let file = file.map(|file| file.replace('\\', "/"));
        let circumstances = match &file {
            None => vec![Circumstance::NoFile, Circumstance::NoFolder],
            Some(file) if !file.contains('/') => {
                vec![Circumstance::NoFolder, Circumstance::RelativeFile]
            }
            Some(file) if !is_in_full(file) => vec![Circumstance::RelativeFile],
            Some(_) => Vec::new(),
        };
        Function {
            crates: crates(name, &path),
            path,
            language,
            file,
            module: module.map(String::from),
            circumstances,
            classes: Cell::default(),
        }
    }

    /// Records what only the caller can know.
    pub fn add(&mut self, circumstance: Circumstance) {
        self.circumstances.push(circumstance);
        self.classes.take();
    }

    pub(crate) fn has(&self, circumstance: Circumstance) -> bool {
        self.circumstances.contains(&circumstance)
    }

    /// Its [`path`]. Empty if it has no name.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether it is declared in this namespace or type, at any depth.
    pub fn is_inside(&self, namespace: &str) -> bool {
        self.path
            .strip_prefix(namespace)
            .is_some_and(|rest| rest.starts_with("::"))
    }

    /// Replaces its path, where the caller knows a better spelling.
    pub fn rename(&mut self, path: String) {
        self.path = path;
        self.classes.take();
    }

    /// Whether `frames.txt` puts it in this class.
    pub fn is_in(&self, class: Class) -> bool {
        let bit = 1 << class as u32;
        if self.classes.get().0 & bit == 0 {
            let found = if rules::holds(class, self) { bit } else { 0 };
            self.classes
                .update(|(asked, held)| (asked | bit, held | found));
        }
        self.classes.get().1 & bit != 0
    }

    /// Whether it is any runtime's, so that its caller is to blame.
    pub fn is_runtime(&self) -> bool {
        Class::RUNTIMES.iter().any(|&class| self.is_in(class))
    }

    /// Whether it is the system's, and no part of a language's own library.
    pub fn is_framework(&self) -> bool {
        self.is_in(Class::System) && !self.is_in(Class::Libc) && !self.is_in(Class::Cpp)
    }

    /// Whether it is one of these functions of a runtime, and no namesake.
    pub fn is(&self, runtime: Class, paths: &[&str]) -> bool {
        // gdb prints the alias that glibc calls its own functions by.
        let path = self.path.strip_prefix("__GI_").unwrap_or(&self.path);
        paths.contains(&path) && self.is_in(runtime)
    }
}

/// People shorten the paths that they paste.
fn is_in_full(file: &str) -> bool {
    file.starts_with(['/', '~', '$', '…']) || file.starts_with("...") || file.contains(":/")
}

fn crates(name: &str, path: &str) -> Vec<String> {
    let outermost = |path: &str| Some(path.split_once("::")?.0.to_owned());
    match split_implementation(name) {
        Some((implementer, Some(implemented), _)) => outermost(&implementer)
            .into_iter()
            .chain(outermost(&implemented))
            .collect(),
        // A built-in type, as in `<str>::len`, has its own methods in `core`.
        Some((implementer, None, _)) => vec![outermost(&implementer).unwrap_or("core".into())],
        None => Vec::from_iter(outermost(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::Circumstance::*;
    use super::*;

    /// `frame` is `NAME`, then perhaps ` at FILE`, then perhaps ` from MODULE`.
    fn function(frame: &str, circumstances: &[Circumstance]) -> Function {
        let split = |text, word| match str::split_once(text, word) {
            Some((before, after)) => (before, Some(after)),
            None => (text, None),
        };
        let (rest, module) = split(frame, " from ");
        let (name, file) = split(rest, " at ");
        let mut function = Function::new(
            Some(name),
            file,
            Language::of_printed(Some(name), file),
            module,
        );
        function.circumstances.extend(circumstances);
        function
    }

    #[track_caller]
    fn check(class: Class, circumstances: &[Circumstance], own: &[&str], namesakes: &[&str]) {
        for frame in own {
            assert!(
                function(frame, circumstances).is_in(class),
                "{frame} is not {class:?}'s"
            );
        }
        for frame in namesakes {
            assert!(
                !function(frame, circumstances).is_runtime(),
                "{frame} is a runtime's"
            );
        }
    }

    #[test]
    fn libc_is_known_by_its_library() {
        check(
            Class::Libc,
            &[],
            &[
                "raise from libc.so.6",
                "x from libm-2.31.so",
                "x from ld-linux-x86-64.so.2",
                "memcpy at /usr/include/x86_64-linux-gnu/bits/string_fortified.h from shop",
            ],
            &[
                "abort from shop",
                "x from libc-client.so.2007e",
                "main from ld.lld",
                "main from ld",
                "x from libm.solver",
                "pack at /src/shop/include/bits/pack.h from shop",
                "_start_server from shop",
            ],
        );
    }

    #[test]
    fn a_static_libc_is_known_by_exact_names_without_source() {
        check(
            Class::Libc,
            &[NoSharedLibc],
            &[
                "abort from shop",
                "__strlen_evex from shop",
                "_int_free from shop",
            ],
            &[
                "abort_order from shop",
                "__list_add from shop",
                "poll at /src/shop/net.c from shop",
                "poll(Queue&) from shop",
                "Order::abort() from shop",
            ],
        );
    }

    #[test]
    fn libc_in_a_log_is_known_by_its_files() {
        check(
            Class::Libc,
            &[UnknownModule],
            &[
                "__GI_abort at ./stdlib/abort.c",
                "unlink_chunk at ./malloc/malloc.c",
                "raise at raise.c",
            ],
            &[
                "__list_add at list.c",
                "select at menu.c",
                "trace at ./debug/trace.c",
            ],
        );
    }

    #[test]
    fn rusts_library_needs_rust() {
        check(
            Class::Rust,
            &[],
            &[
                "core::panicking::panic",
                "<u8 as core::fmt::Debug>::fmt",
                "<str>::len",
                "f at library/std/src/rt.rs",
                "f at /rustc/59807616e\\library\\core\\src\\ptr\\mod.rs",
                "core::ptr::read at /usr/src/rustc-1.63.0/library/core/src/ptr/mod.rs",
            ],
            &[
                "store at library/chain.c",
                "core::ship(int)",
                "core::Cart::total at cart.h",
                "books::lend at library/books/src/lib.rs",
                "engine::run at /src/library/core/src/lib.rs",
                "<alloc::vec::Vec<u8> as shop::Pack>::pack",
                "<shop::Cart as core::ops::Drop>::drop",
                "rust_panic_counter",
            ],
        );
    }

    #[test]
    fn cpps_library_is_not_every_specialisation() {
        check(
            Class::Cpp,
            &[],
            &[
                "std::terminate()",
                "operator new(unsigned long)",
                "at at /usr/include/c++/12/bits/stl_vector.h",
                "at at /usr/lib/llvm-19/include/c++/v1/vector",
            ],
            &[
                "std::hash<Cart>::operator()(Cart const&) const at /src/cart.h",
                "total() at /src/shop/include/c++/cart.h",
                "stdx::run()",
                "x from libc++utilities.so.5",
            ],
        );
    }

    #[test]
    fn julias_plumbing_needs_julia() {
        check(
            Class::Julia,
            &[JuliaProcess],
            &[
                "jfptr_run_12",
                "ijl_apply_generic from libjulia-internal.so.1.12",
                "getindex at ./array.jl",
            ],
            &[
                "run at /src/run.jl",
                "start_task from libjuliaset.so",
                "eval at /src/interpreter.c from libtiny.so",
            ],
        );
        check(
            Class::Julia,
            &[],
            &[],
            &["jfptr_table", "start_task from julia-render"],
        );
    }
}
