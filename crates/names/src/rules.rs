//! The rules of `frames.txt`. The file is part of the program, so a mistake in it fails every test.

use std::sync::LazyLock;

use wildmatch::WildMatch;

use crate::{Circumstance, Function, Language, library_name, own_name};

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| parse(include_str!("frames.txt")));

/// A section of `frames.txt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the file describes each")]
pub enum Class {
    LibcLibrary,
    Allocator,
    AllocatorName,
    LibcLeaf,
    LibcName,
    QtCore,
    JuliaLibrary,
    Libc,
    Cpp,
    Rust,
    Llvm,
    Rustc,
    Julia,
    Sanitizer,
    Reporter,
    Go,
    Jvm,
    OtherAllocator,
    System,
    Swift,
    Trapper,
    ForeignCall,
    EventLoop,
    AppFramework,
    Checker,
    Helper,
    AbortHelper,
    Compiler,
    Collector,
    Marker,
    Collection,
    JuliaInternal,
    JuliaBuiltin,
    JuliaSource,
    Python,
}

impl Class {
    pub(crate) const RUNTIMES: [Class; 13] = [
        Class::Libc,
        Class::Cpp,
        Class::Rust,
        Class::Llvm,
        Class::Rustc,
        Class::Julia,
        Class::Sanitizer,
        Class::Reporter,
        Class::Go,
        Class::Jvm,
        Class::OtherAllocator,
        Class::System,
        Class::Swift,
    ];

    /// Whether everything in the module with this file name is in the class.
    pub fn has_module(self, file_name: &str) -> bool {
        holds(self, &Function::new(None, None, None, Some(file_name)))
    }

    fn named(name: &str) -> Class {
        match name {
            "libc-library" => Class::LibcLibrary,
            "allocator" => Class::Allocator,
            "allocator-name" => Class::AllocatorName,
            "libc-leaf" => Class::LibcLeaf,
            "libc-name" => Class::LibcName,
            "julia-library" => Class::JuliaLibrary,
            "libc" => Class::Libc,
            "c++" => Class::Cpp,
            "rust" => Class::Rust,
            "llvm" => Class::Llvm,
            "rustc" => Class::Rustc,
            "julia" => Class::Julia,
            "sanitizer" => Class::Sanitizer,
            "reporter" => Class::Reporter,
            "other-allocator" => Class::OtherAllocator,
            "go" => Class::Go,
            "jvm" => Class::Jvm,
            "system" => Class::System,
            "swift" => Class::Swift,
            "foreign-call" => Class::ForeignCall,
            "event-loop" => Class::EventLoop,
            "app-framework" => Class::AppFramework,
            "qt-core" => Class::QtCore,
            "trapper" => Class::Trapper,
            "checker" => Class::Checker,
            "helper" => Class::Helper,
            "abort-helper" => Class::AbortHelper,
            "compiler" => Class::Compiler,
            "collector" => Class::Collector,
            "marker" => Class::Marker,
            "collection" => Class::Collection,
            "julia-internal" => Class::JuliaInternal,
            "julia-builtin" => Class::JuliaBuiltin,
            "julia-source" => Class::JuliaSource,
            "python" => Class::Python,
            _ => panic!("frames.txt has no class `{name}`"),
        }
    }
}

struct Rule {
    class: Class,
    conditions: Vec<Condition>,
}

enum Condition {
    Function(Patterns),
    Name(Patterns),
    Word(Patterns),
    Crates(Patterns),
    File(Patterns),
    Library(Patterns),
    Module(Patterns),
    Language(Vec<Option<Language>>),
    Class(Class),
    Where(Circumstance),
}

struct Patterns {
    exact: Vec<&'static str>,
    wild: Vec<WildMatch>,
}

impl Patterns {
    fn new(alternatives: &[&'static str]) -> Patterns {
        let (wild, exact): (Vec<_>, _) =
            alternatives.iter().partition(|it| it.contains(['*', '?']));
        Patterns {
            exact,
            wild: wild.into_iter().map(WildMatch::new).collect(),
        }
    }

    fn have(&self, text: &str) -> bool {
        self.exact.contains(&text) || self.wild.iter().any(|pattern| pattern.matches(text))
    }
}

pub(crate) fn holds(class: Class, function: &Function) -> bool {
    let mut rules = RULES.iter().filter(|rule| rule.class == class);
    rules.any(|rule| rule.conditions.iter().all(|it| it.holds(function)))
}

impl Condition {
    fn holds(&self, function: &Function) -> bool {
        let Function { path, crates, .. } = function;
        let module = function.module.as_deref();
        match self {
            Condition::Function(paths) => paths.have(path),
            Condition::Name(names) => names.have(own_name(path)),
            Condition::Word(listed) => words(own_name(path)).iter().any(|word| listed.have(word)),
            Condition::Crates(listed) => {
                !crates.is_empty() && crates.iter().all(|it| listed.have(it))
            }
            Condition::File(files) => function.file.as_ref().is_some_and(|it| files.have(it)),
            Condition::Library(names) => module
                .and_then(library_name)
                .is_some_and(|it| names.have(it)),
            Condition::Module(names) => module.is_some_and(|it| names.have(it)),
            Condition::Language(languages) => languages.contains(&function.language),
            Condition::Class(class) => function.is_in(*class),
            Condition::Where(circumstance) => function.has(*circumstance),
        }
    }

    fn parse(subject: &str, alternatives: &[&'static str]) -> Condition {
        let patterns = || Patterns::new(alternatives);
        match (subject, alternatives) {
            ("function", _) => Condition::Function(patterns()),
            ("name", _) => Condition::Name(patterns()),
            ("word", _) => Condition::Word(patterns()),
            ("crates", _) => Condition::Crates(patterns()),
            ("file", _) => Condition::File(patterns()),
            ("library", _) => Condition::Library(patterns()),
            ("module", _) => Condition::Module(patterns()),
            ("language", _) => {
                Condition::Language(alternatives.iter().map(|it| language(it)).collect())
            }
            ("class", [name]) => Condition::Class(Class::named(name)),
            ("where", [name]) => Condition::Where(circumstance(name)),
            _ => panic!("frames.txt cannot have `{subject}: {alternatives:?}`"),
        }
    }
}

/// In lower case, from `snake_case` or `CamelCase`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push('_');
        }
        spaced.push(character.to_ascii_lowercase());
        follows_lower_case = !character.is_uppercase();
    }
    spaced.split('_').map(String::from).collect()
}

fn language(name: &str) -> Option<Language> {
    match name {
        "c" => Some(Language::C),
        "c++" => Some(Language::Cpp),
        "rust" => Some(Language::Rust),
        "julia" => Some(Language::Julia),
        "other" => Some(Language::Other),
        "unknown" => None,
        _ => panic!("frames.txt has no language `{name}`"),
    }
}

fn circumstance(name: &str) -> Circumstance {
    match name {
        "no-file" => Circumstance::NoFile,
        "no-folder" => Circumstance::NoFolder,
        "relative-file" => Circumstance::RelativeFile,
        "unknown-module" => Circumstance::UnknownModule,
        "system-module" => Circumstance::SystemModule,
        "no-shared-libc" => Circumstance::NoSharedLibc,
        "linked-allocator" => Circumstance::LinkedAllocator,
        "julia-process" => Circumstance::JuliaProcess,
        "checked" => Circumstance::Checked,
        _ => panic!("frames.txt has no circumstance `{name}`"),
    }
}

fn parse(text: &'static str) -> Vec<Rule> {
    let alternatives = |list: &'static str| list.split_terminator(',').map(str::trim);
    let mut rules = Vec::new();
    let mut class = Class::Libc;
    for paragraph in text.split("\n\n") {
        let mut lines: Vec<(&str, Vec<_>)> = Vec::new();
        for line in paragraph.lines().filter(|line| !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[') {
                class = Class::named(name.trim_end_matches(']'));
            } else if line.starts_with(' ')
                && let Some((_, listed)) = lines.last_mut()
            {
                listed.extend(alternatives(line));
            } else {
                let (subject, list) = line.split_once(": ").unwrap_or((line, ""));
                lines.push((subject, alternatives(list).collect()));
            }
        }
        if !lines.is_empty() {
            let conditions = lines
                .iter()
                .map(|(subject, listed)| Condition::parse(subject, listed));
            rules.push(Rule {
                class,
                conditions: conditions.collect(),
            });
        }
    }
    rules
}
