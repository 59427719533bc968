//! What CPython's `faulthandler` prints for a signal, and the interpreter for a fatal error.

use regex::Captures;

use super::Form;
use crate::log::crash::LoggedCrash;
use crate::log::excerpt::{Excerpt, Line};
use crate::log::patterns::{hex, label, pattern, text};
use crate::log::signals;
use crate::log::stack::{PrintedFrame, PrintedStack};
use crate::{Exception, Label, Os, Signal, StatedKind, Stop, windows};

/// A fatal error may print the exception that was set.
const MOST_STRAY_LINES: usize = 32;
const SIGNALS: [&str; 6] = [
    "Segmentation fault",
    "Aborted",
    "Bus error",
    "Illegal instruction",
    "Floating point exception",
    "Floating-point exception",
];

pub(super) const FATAL: Form = Form {
    marks: &["Fatal Python error", "Windows fatal exception"],
    header: &HEADER,
    read,
};

pattern!(
    HEADER = r"Fatal Python error: (?<error>.*)|Windows fatal exception: (?:code 0x(?<code>[0-9a-f]{8})|(?<exception>.*))"
);
pattern!(
    THREAD = r"^(?:(?:(?<current>Current t)|T)hread 0x(?<id>[0-9a-fA-F]+)(?: \[(?<name>.*)\])?|(?<only>Stack)|Current thread's (?<native>C) stack trace)",
    r" \(most recent call first\):"
);
pattern!(FRAME = r#"^File "(?<file>.*)", line (?:(?<line>\d+)|\?\?\?) in (?<function>.*)"#);
pattern!(
    NATIVE = r#"^Binary file "(?<library>.*)"(?:, at (?<function>[^\s+]*)\+0x(?<offset>[0-9a-f]+))? \[0x(?<address>[0-9a-f]+)\]"#
);

fn read(header: &Captures, lines: &mut Excerpt) -> Option<LoggedCrash> {
    let mut crash = of_header(header)?;
    let (mut others, mut native) = (Vec::<PrintedStack>::new(), PrintedStack::default());
    let mut is_current = true;
    lines.read_on(MOST_STRAY_LINES, |line, _| {
        if let Some(thread) = THREAD
            .captures(line)
            .filter(|it| it.name("native").is_none())
        {
            let stack = PrintedStack {
                id: hex(&thread, "id").unwrap_or(0),
                name: text(&thread, "name").map(String::from),
                ..PrintedStack::default()
            };
            is_current = thread.name("current").or(thread.name("only")).is_some();
            if is_current {
                crash.threads[0] = stack;
            } else if others.len() <= crate::limits::THREADS.most {
                others.push(stack);
            }
            return Line::Ours;
        }
        let stack = match others.last_mut() {
            Some(other) if !is_current => other,
            _ => &mut crash.threads[0],
        };
        if let Some(frame) = FRAME.captures(line) {
            stack.push(PrintedFrame {
                label: label(&frame, text(&frame, "function")),
                ..PrintedFrame::default()
            });
        } else if let Some(frame) = NATIVE.captures(line) {
            native.push(native_frame(&frame));
        } else if let Some(state) = line.strip_prefix("Python runtime state: ") {
            // Where it cannot start, it exits.
            if ["unknown", "preinitialized", "core initialized"].contains(&state) {
                crash.stop = Stop::without_signal(StatedKind::Abort);
            }
        } else if line == "..." {
            stack.is_cut = true;
        } else if HEADER.is_match(line) {
            return Line::Foreign;
        } else if line.starts_with("Extension modules: ") {
            return Line::Last;
        } else {
            return Line::Stray;
        }
        Line::Ours
    });
    // From 3.14. Python's frames take the place of the interpreter's.
    if crate::log::handlers::mark_trampoline(&mut native.frames) {
        let inner = native
            .frames
            .into_iter()
            .take_while(|it| !it.is_named("_PyEval_EvalFrameDefault"));
        crash.threads[0].frames.splice(..0, inner);
        crash.log.is_from_handler = true;
    }
    crash.is_interpreted = !crash.log.is_from_handler;
    crash.log.is_pythons = true;
    crash.threads.extend(others);
    crash.executable = Some("python".into());
    Some(crash)
}

fn of_header(header: &Captures) -> Option<LoggedCrash> {
    if let Some(error) = text(header, "error") {
        if SIGNALS.contains(&error) {
            return Some(LoggedCrash::new(signals::in_words(error)?));
        }
        return Some(LoggedCrash {
            message: Some(header[0].into()),
            ..LoggedCrash::new(Signal::Abort)
        });
    }
    let (stop, name) = match (hex(header, "code"), text(header, "exception")) {
        // It also prints the exceptions of COM and of C++, which the program goes on to catch.
        (Some(code), _) if code >> 28 != 0xc => return None,
        (Some(code), _) => (
            windows::without_parameters(code as u32),
            format!("{code:#010x}"),
        ),
        (_, words) => {
            let name = format!("EXCEPTION_{}", words?.to_uppercase().replace(' ', "_"));
            (windows::stop_named(&name), name)
        }
    };
    Some(LoggedCrash {
        os: Some(Os::Windows),
        exception: Some(Exception::named(&name)),
        ..LoggedCrash::new(stop)
    })
}

fn native_frame(frame: &Captures) -> PrintedFrame {
    let function = text(frame, "function").filter(|it| !it.is_empty());
    PrintedFrame {
        library: text(frame, "library").map(String::from),
        offset: hex(frame, "offset").filter(|_| function.is_none()),
        label: Label::named(function),
        ..PrintedFrame::at(hex(frame, "address"))
    }
}
