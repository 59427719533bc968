//! The executables and libraries that a process had loaded.

mod file_list;
mod link_map;
mod listed;
mod verify;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dump::{Dump, Warning};

use crate::file::{Headers, ObjectFile, elf};
use crate::search::{Finder, Store};
use crate::{Binary, CodeObject, Detail, breakpad, hex};
use verify::Verdict;

/// A binary at an address.
pub struct Module {
    /// The path that the dump records.
    pub path: Arc<Path>,
    /// From its header to the end of its data.
    pub range: Range<u64>,
    /// Its build id, where the dump holds one.
    pub id: Option<Vec<u8>>,
    /// Whether it is the executable.
    pub is_main: bool,
    /// Whether `range` only covers its frames, as in a log. Then it has no file.
    pub lacks_base: bool,
    /// The address of its dynamic section, where the link map gives it.
    dynamic: Option<u64>,
    /// Its name and id in a Breakpad store, where the dump gives them.
    breakpad: Option<(String, String)>,
    os: &'static str,
    outcome: OnceLock<Outcome>,
}

/// What came of looking for a module's files.
#[derive(Default)]
struct Outcome {
    binary: Option<Arc<Binary>>,
    is_verified: bool,
    /// The first file that had the right name and was another build, and how it differs.
    rejected: Option<(PathBuf, String)>,
}

/// What finding modules and their files needs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub dump: &'a Dump,
    pub store: &'a Store,
    pub finder: &'a Finder,
}

const VDSO: &str = "[vdso]";
const JIT: &str = "[jit]";

/// Every module, in order of address.
pub(crate) fn list(context: Context) -> Vec<Module> {
    let Context { dump, .. } = context;
    let lists_files = dump.mappings.from(0).iter().any(|mapping| mapping.file.is_some());
    let mut modules = match (dump.is_only_a_log() || dump.images.iter().any(|image| !image.lacks_base), lists_files) {
        (true, _) => Vec::new(),
        (false, true) => file_list::modules(context),
        (false, false) => link_map::modules(context),
    };
    modules.extend(listed::modules(context));
    if let Some(mapping) = dump.loader.vdso.and_then(|base| dump.mappings.at(base)) {
        modules.retain(|module| module.range.start != mapping.range.start);
        modules.push(Module::new(dump, Path::new(VDSO).into(), mapping.range.clone()));
    }
    modules.sort_by_key(|module| module.range.start);
    modules
}

impl Module {
    fn new(dump: &Dump, path: Arc<Path>, range: Range<u64>) -> Module {
        let id = Headers::build_id_in_memory(&*dump.memory, range.start);
        let is_main = dump.loader.entry.is_some_and(|entry| range.contains(&entry));
        Module {
            path,
            range,
            id,
            is_main,
            lacks_base: false,
            dynamic: None,
            breakpad: None,
            os: dump.os,
            outcome: OnceLock::new(),
        }
    }

    /// The code section of `object` that holds `address`.
    pub(crate) fn generated(context: Context, object: CodeObject, address: u64) -> Option<Module> {
        let file = elf::generated(object.bytes, address, object.placed)?;
        let module = Module {
            id: None,
            is_main: false,
            ..Module::new(context.dump, Path::new(JIT).into(), file.headers.extent.clone())
        };
        let binary = Some(Arc::new(Binary::new(file, context.finder.clone(), None)));
        Some(Module { outcome: Outcome { binary, is_verified: true, rejected: None }.into(), ..module })
    }

    /// Whether a JIT made it.
    pub fn is_generated(&self) -> bool {
        *self.path == *Path::new(JIT)
    }

    /// Makes the range exact, from the program headers in the dump or else in the module's file.
    fn measure(&mut self, context: Context) -> Option<Headers> {
        let base = self.range.start;
        let headers = Headers::read(&*context.dump.memory, base);
        let headers = headers.or_else(|| Some(self.binary(context)?.file.headers.clone()))?;
        self.range.end = headers.extent.end.wrapping_add(headers.bias(base)).max(base);
        Some(headers)
    }

    /// The file name, without its folder.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        match self.path.to_str().filter(|_| self.os == "windows") {
            Some(path) => path.rsplit(['\\', '/']).next().unwrap_or(path).into(),
            None => self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy(),
        }
    }

    /// Its build id or UUID, or on Windows the id of its PDB.
    pub fn printed_id(&self) -> Option<String> {
        self.id.as_deref().map(hex).or_else(|| Some(self.breakpad.as_ref()?.1.to_ascii_lowercase()))
    }

    /// Whether it is part of macOS, iOS, Windows or Android, whose files users do not have.
    pub fn is_system(&self) -> bool {
        let path = self.path.to_string_lossy();
        // A simulator has the same folders under a root of its own.
        let starts = |folders: &[&str]| {
            folders.iter().any(|it| path.rsplit("/RuntimeRoot").next().is_some_and(|path| path.starts_with(it)))
        };
        !self.is_main
            && match self.os {
                // A log may give just the name.
                "macos" | "ios" => {
                    starts(&["/usr/lib/", "/System/", "libsystem_", "libdyld.", "libc++", "libobjc.", "dyld"])
                        || path.ends_with("/dyld_sim")
                }
                "android" => starts(&["/system/", "/apex/"]),
                "windows" => path.to_ascii_lowercase().contains(":\\windows\\"),
                _ => false,
            }
    }

    /// Whether it is the code that the kernel maps into every process.
    pub fn is_vdso(&self) -> bool {
        *self.path == *Path::new(VDSO)
    }

    pub(crate) fn binary(&self, context: Context) -> Option<&Binary> {
        (!self.lacks_base).then(|| self.outcome.get_or_init(|| self.find(context)))?.binary.as_deref()
    }

    /// Whether the binary in use is known to be the very one that ran.
    pub fn is_verified(&self) -> bool {
        self.outcome.get().is_some_and(|outcome| outcome.is_verified)
    }

    fn find(&self, context: Context) -> Outcome {
        let Context { dump, store, finder } = context;
        let named = finder.executable().filter(|_| self.is_main);
        if let Some(binary) = self
            .id
            .as_ref()
            .filter(|_| named.is_none())
            .and_then(|id| store.known(id))
            .filter(|binary| binary.serves(finder))
        {
            return Outcome { binary: Some(binary), is_verified: true, rejected: None };
        }
        let mut outcome = Outcome::default();
        let mut debug_only = None;
        let recorded = if self.is_vdso() { Vec::new() } else { finder.by_path(&self.path) };
        let paths = named.map(PathBuf::from).into_iter().chain(recorded);
        let bundles = finder.dsym_files(&self.path).filter(|_| dump.is_from_apple());
        let files =
            paths.chain(bundles).chain(self.id.iter().flat_map(|id| finder.by_id(id))).flat_map(ObjectFile::open);
        for file in files {
            match verify::compare(self, &file, dump, file.path.as_deref() == named) {
                Verdict::Differs(how) => outcome.rejected = outcome.rejected.or(file.path.zip(Some(how))),
                Verdict::Same if !file.has_code() => debug_only = debug_only.or(Some(file)),
                Verdict::Plausible if !file.has_code() => {}
                verdict => {
                    let binary = Arc::new(Binary::new(file, finder.clone(), self.breakpad_key(dump)));
                    self.id.iter().filter(|_| verdict == Verdict::Same).for_each(|id| store.keep(id, &binary));
                    // Another slice of the same fat file is no mistake.
                    let rejected =
                        outcome.rejected.filter(|(path, _)| Some(&**path) == named && binary.path() != named);
                    return Outcome { binary: Some(binary), is_verified: verdict == Verdict::Same, rejected };
                }
            }
        }
        let file = ObjectFile::from_memory(&*dump.memory, self.range.start).or(debug_only);
        outcome.binary = file.map(|file| Arc::new(Binary::new(file, finder.clone(), self.breakpad_key(dump))));
        let described = || {
            Binary::new(
                ObjectFile::absent(dump.cpu, self.range.end.saturating_sub(self.range.start)),
                finder.clone(),
                self.breakpad_key(dump),
            )
        };
        outcome.binary =
            outcome.binary.or_else(|| Some(described()).filter(|binary| binary.breakpad().is_some()).map(Arc::new));
        Outcome { is_verified: outcome.binary.is_some(), ..outcome }
    }

    fn breakpad_key(&self, dump: &Dump) -> Option<(String, String)> {
        let derived = || Some((self.name().into(), breakpad::id_from(self.id.as_ref()?, dump.is_from_linux())));
        self.breakpad.clone().or_else(derived)
    }

    fn debug_warning(&self) -> Option<Warning> {
        let binary = self.outcome.get()?.binary.as_ref()?;
        // Distributions strip every library, so that is worth a word only for the program itself.
        let message = match binary.missing_files() {
            missing if !missing.is_empty() => format!(
                "{} {} another build's, so {} of {} are missing.",
                missing.join(", "),
                if missing.len() == 1 { "was not found, or is" } else { "were not found, or are" },
                if binary.breakpad().is_some() { "variables" } else { "inlined calls and variables" },
                self.name()
            ),
            _ if self.is_main && binary.detail() < Detail::SymbolTable => {
                format!("{} is stripped, and no debug file of the same build was found.", self.name())
            }
            _ => return None,
        };
        Some(Warning { code: "missing-debug-info", message: message + " Pass its folder with --symbols DIR." })
    }

    /// A wrong or missing file, once its files have been looked for.
    fn warning(&self) -> Option<Warning> {
        let outcome = self.outcome.get()?;
        let option = if self.is_main { "--exe FILE" } else { "--symbols DIR" };
        if let Some((file, how)) = &outcome.rejected {
            let advice = if outcome.is_verified { String::new() } else { format!(" Pass that build with {option}.") };
            let message =
                format!("{} is not the build that crashed ({how}), so it was not used.{advice}", file.display());
            return Some(Warning { code: "build-id-mismatch", message });
        }
        let binary = outcome.binary.as_ref();
        if self.is_vdso()
            || self.is_generated()
            || self.is_system()
            || binary.is_some_and(|binary| binary.has_code() || binary.breakpad().is_some())
        {
            return None;
        }
        let path = self.path.display();
        let id = |word: &str| self.id.as_ref().map(|id| format!(" ({word} {})", hex(id))).unwrap_or_default();
        let message = match (self.os, &self.breakpad) {
            ("windows", Some((name, id))) => format!(
                "No symbols were found for {path}. Pass a folder with the Breakpad file for {name}, id {id}, with --symbols DIR."
            ),
            ("windows", None) => return None,
            ("macos" | "ios", _) if binary.is_some() => format!(
                "{path}{} was not found, only its dSYM, so its instructions are missing. Pass it with {option}.",
                id("UUID")
            ),
            ("macos" | "ios", _) => {
                format!("{path}{} was not found. Pass a folder with it and its dSYM with --symbols DIR.", id("UUID"))
            }
            _ => format!(
                "{path}{} was not found, so frames may be missing. Pass it with {option}, or its system's root folder with --sysroot DIR.",
                id("build id")
            ),
        };
        Some(Warning { code: "missing-binary", message })
    }
}

/// What is wrong with these modules' files, once they have been looked for.
pub fn warnings(dump: &Dump, modules: &[&Module]) -> Vec<Warning> {
    let unverified = |module: &&Module| module.outcome.get().filter(|outcome| !outcome.is_verified)?.binary.clone();
    let binaries: Vec<_> = modules.iter().filter_map(unverified).collect();
    let names: Vec<_> =
        binaries.iter().filter_map(|binary| Some(binary.path()?.file_name()?.to_string_lossy())).collect();
    let reason = match dump.is_only_a_log() || binaries.iter().all(|binary| binary.file.build_id.is_some()) {
        true => "the input holds no build id to compare",
        false => "there is no build id to compare (-Wl,--build-id adds one)",
    };
    let message = format!(
        "Not verified, because {reason}: {}. What was rebuilt since the crash will have wrong names.",
        names.join(", ")
    );
    let unverified = (!names.is_empty()).then_some(Warning { code: "unverified-binary", message });
    modules.iter().filter_map(|module| module.warning().or_else(|| module.debug_warning())).chain(unverified).collect()
}
