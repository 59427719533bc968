//! The sentences under the first line.

use names::short_name;

use crate::findings::{Area, Ending, Finding, Poison, Protection, Region, Shared, Subject};

/// A finding, in whole sentences.
pub fn note(finding: &Finding) -> String {
    match finding {
        Finding::Region(address, place) => format!("{address:#x} is {}.", region(place)),
        Finding::Poisoned(value, pattern, used_for) => format!(
            "{value:#x} looks like the pattern {pattern:#x}, {}.",
            poison(*used_for)
        ),
        Finding::Tags { pointer, memory } => format!(
            "The pointer has the tag {pointer:#x}, and the memory has {}. An allocator changes the tag \
             when a block is freed, and gives the next block another.",
            memory.map_or("another".into(), |tag| format!("{tag:#x}"))
        ),
        Finding::MinusOne => {
            "The pointer is -1, which is how `mmap` and `shmat` report a failure.".into()
        }
        Finding::Text(value) => {
            let bytes = value.to_le_bytes();
            let text = bytes[..8 - value.leading_zeros() as usize / 8].escape_ascii();
            format!("{value:#x} is the text \"{text}\": a string may have overwritten the pointer.")
        }
        Finding::Changed { now, may_be_race } => {
            let by = if *may_be_race {
                ", perhaps by another thread"
            } else {
                ""
            };
            format!(
                "The memory that the value was loaded from has been changed since{by}: it now \
                 holds {now:#x}."
            )
        }
        Finding::AlsoIn(subject, function) => format!(
            "The same value is held by {}{}.",
            super::subject(subject),
            clause(" in", function.as_deref())
        ),
        Finding::Empty(container) => format!("`{container}` is empty."),
        Finding::ImplicitDestructor { class, line } => format!(
            "The crash is in the destructor that the compiler wrote for {class}. Line {line} is \
             only where {class} is declared."
        ),
        Finding::DestructorOfLocal {
            variable,
            function,
            line,
        } => format!(
            "The crash is in the destructor of `{variable}`, at the end of its scope in {}. Line \
             {line} is only where it is declared.",
            short_name(function)
        ),
        Finding::OnlyAnExcerpt => String::from(
            "The dump has only the code just before the fault. The trace assumes that no jump led \
             into it.",
        ),
        Finding::InHandler {
            handler,
            interrupted,
        } => {
            let interrupted = clause(", which had interrupted", interrupted.as_deref());
            format!(
                "This happened in the signal handler {}{interrupted}.",
                short_name(handler)
            )
        }
        Finding::HandlerRan(handler, ending) => handler_ran(handler.as_deref(), *ending),
        Finding::Contended {
            waiter,
            count,
            holder,
        } => super::hang::contended(waiter, *count, holder),
        Finding::AlsoHung(hang) => super::hang::besides(hang),
        Finding::ExitedWith(code) => {
            format!("There was no signal: the process exited with {code}.")
        }
        Finding::MayBeHandled(signal) => format!(
            "The process has a handler for {}, so the fault may be handled, as a garbage \
             collector's are. Continue to find out.",
            signal.name()
        ),
        Finding::HasRustsHandler(signal) => format!(
            "Rust's own handler for {} only reports stack overflows. Unless the program has set \
             another, this is fatal.",
            signal.name()
        ),
        Finding::HandlerUnknown(signal) => format!(
            "The debugger does not say whether the process has a handler for {}.",
            signal.name()
        ),
        Finding::OtherFault {
            thread,
            signal,
            function,
        } => format!(
            "Thread {thread} was in a handler for {}, which it took{}.",
            signal.name(),
            clause(" in", function.as_deref())
        ),
        Finding::SameFunction {
            threads,
            function,
            shared,
        } => {
            let who = match &threads[..] {
                [only] => format!("Thread {only} was"),
                several => format!("{} other threads were", several.len()),
            };
            let object = match shared {
                Some(Shared::Object) => ", on the same object".into(),
                Some(Shared::Argument(name)) => format!(", with the same {name}"),
                None => String::new(),
            };
            format!("{who} in {} too{object}.", short_name(function))
        }
        Finding::Exiting(None) => {
            "This happened while the process was running its exit handlers.".into()
        }
        Finding::Exiting(Some(thread)) => format!(
            "Thread {thread} had called `exit`, which destroys static objects while other threads go on."
        ),
        Finding::BadHeader {
            address,
            below: None,
            ..
        } => format!("The heap has a damaged header at {address:#x}."),
        Finding::BadHeader {
            address,
            below: Some(below),
            owner,
        } => format!(
            "The heap has a damaged header at {address:#x}, just after the block at {below:#x}{}.",
            pointed_to_by(owner.as_ref())
        ),
        Finding::BadLink(block, owner) => format!(
            "The allocator's link was overwritten in the free block at {block:#x}{}.",
            pointed_to_by(owner.as_ref())
        ),
        Finding::ProcMacro(name) => {
            format!("The crash is in the procedural macro {name}, not in the compiler's own code.")
        }
        Finding::LargerRustcStack(size) => format!(
            "If the code is only deeply nested, RUST_MIN_STACK={size} gives rustc a larger stack."
        ),
        Finding::JuliaWasMarking => super::julia::ONLY_MARKING.into(),
        Finding::JuliaBusError => String::from(
            "Julia prints this as \"signal 7 (128): Bus error\". It is a wild pointer, not a \
             problem with a file or with alignment.",
        ),
    }
}

fn pointed_to_by(pointer: Option<&Subject>) -> String {
    pointer.map_or_else(String::new, |it| {
        format!(", which {} points to", super::subject(it))
    })
}

/// Nothing, for a function without a name.
fn clause(link: &str, function: Option<&str>) -> String {
    function.map_or_else(String::new, |name| format!("{link} {}", short_name(name)))
}

fn handler_ran(name: Option<&str>, ending: Ending) -> String {
    let handler = match name {
        Some(name) => format!("the signal handler {}", short_name(name)),
        None => "a signal handler".into(),
    };
    match ending {
        Ending::Unfinished => {
            format!("Then {handler} ran. It has not finished, and may yet recover from the fault.")
        }
        Ending::Dumped(None) => format!("Then {handler} ran, and the dump was made there."),
        Ending::Dumped(Some(signal)) => format!(
            "Then {handler} ran, and the dump was made there, on {}.",
            signal.name()
        ),
        Ending::Exited(code) => format!("Then {handler} ran, and the process exited with {code}."),
        Ending::Killed(signal) => {
            format!("Then {handler} ran, until signal {signal} ended the process.")
        }
        Ending::Delegated(thread) => {
            format!("Then {handler} ran, and thread {thread} ended the process.")
        }
        Ending::Crashed(signal) => format!(
            "Then {handler} ran, and crashed too, with {}.",
            signal.name()
        ),
    }
}

fn poison(poison: Poison) -> String {
    match poison {
        Poison::Invalid => "a marker for invalid memory".into(),
        Poison::Uninitialised(None) => "a marker for uninitialised memory".into(),
        Poison::Freed(None) => "a marker for freed memory".into(),
        Poison::Uninitialised(Some(tool)) => format!("what {tool} fills uninitialised memory with"),
        Poison::Freed(Some(tool)) => format!("what {tool} fills freed memory with"),
    }
}

fn region(region: &Region) -> String {
    match region {
        Region::BelowStack { size, is_in_guard } => {
            let place = if *is_in_guard {
                "in the guard page"
            } else {
                "just"
            };
            format!(
                "{place} below the stack, whose mapping has {} KiB",
                size >> 10
            )
        }
        Region::PastFile(path, offset) => format!(
            "at offset {offset:#x} of {}: the file was shorter than that, or its disk was full or \
             failed",
            path.display()
        ),
        Region::GuardInStack => "in the guard page at the end of the stack".into(),
        Region::Unreadable => "in a mapping that forbids reading".into(),
        Region::In(inside) => format!("in {}", area(inside)),
        Region::After(bytes, below) => format!("{bytes} bytes past the end of {}", area(below)),
        Region::Before(bytes, above) => format!("{bytes} bytes before {}", area(above)),
    }
}

fn area(area: &Area) -> String {
    match area {
        Area::Module(name, protection, within) => {
            let within = within.as_ref().map(|it| format!(" ({})", short_name(it)));
            let within = within.unwrap_or_default();
            match protection {
                Some(_) => format!("the {}part of {name}{within}", adjective(*protection)),
                None => format!("{name}{within}"),
            }
        }
        Area::File(path, protection) => format!(
            "the {}mapping of {}",
            adjective(*protection),
            path.display()
        ),
        Area::Stack(thread) => format!("the mapping that holds the stack of thread {thread}"),
        Area::Anonymous(_, Some(Protection::Inaccessible)) => {
            "a guard page or reserved memory".into()
        }
        Area::Anonymous(size, protection) => {
            format!("{} KiB of {}memory", size >> 10, adjective(*protection))
        }
    }
}

fn adjective(protection: Option<Protection>) -> &'static str {
    match protection {
        Some(Protection::Inaccessible) => "inaccessible ",
        Some(Protection::ReadOnly) => "read-only ",
        Some(Protection::Writable) => "writable ",
        Some(Protection::Executable) => "executable ",
        None => "",
    }
}
