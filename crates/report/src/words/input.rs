//! What a report says about a flaw in its input.

use dump::{Flaw, Lack};

use crate::Warning;

/// The warning for a flaw.
pub fn flaw(flaw: &Flaw) -> Warning {
    Warning {
        code: code(flaw).into(),
        message: message(flaw),
    }
}

fn code(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::UnpackingStopped { .. } | Flaw::DamagedNotes => "damaged-dump",
        Flaw::TruncatedCore { .. }
        | Flaw::TruncatedMinidump
        | Flaw::MissingImages
        | Flaw::LogReadInPart { .. }
        | Flaw::FramesCutOut => "truncated-dump",
        Flaw::PartialCommandLine => "partial-command-line",
        Flaw::MissingRegisters { .. } => "missing-registers",
        Flaw::MissingMappings => "missing-mappings",
        Flaw::NoThreadCrashed | Flaw::UncertainThread => "uncertain-thread",
        Flaw::OfLaterFault { .. } => "later-fault",
        Flaw::OnlyALog { .. } => "log-only",
        Flaw::SeveralCrashes { .. } => "several-crashes",
        Flaw::LogOfAnotherCrash | Flaw::LogOfAnotherProcess { .. } => "log-mismatch",
        Flaw::LogOfPython => "log-unused",
    }
}

fn message(flaw: &Flaw) -> String {
    match flaw {
        Flaw::UnpackingStopped { unpacked, error } => {
            format!("Unpacking stopped after {unpacked} bytes ({error}). Get a whole copy.")
        }
        Flaw::TruncatedCore { size, whole_size } => format!(
            "The core has only {size} of its {whole_size} bytes, so stacks may be missing or \
             short. Run `ulimit -c unlimited` (for systemd-coredump, raise ExternalSizeMax), \
             check the disk, and crash again."
        ),
        Flaw::DamagedNotes => String::from(
            "Some of the core's notes are damaged, so threads or modules may be missing. \
             Get a whole copy.",
        ),
        Flaw::PartialCommandLine => String::from(
            "The command line was overwritten or not saved, so the report has only its first \
             80 bytes.",
        ),
        Flaw::TruncatedMinidump => String::from(
            "The minidump is cut off, so stacks and modules may be missing. Get a whole copy.",
        ),
        Flaw::MissingRegisters { threads } => match threads[..] {
            [id] => format!("The registers of thread {id} cannot be read, so it has no stack."),
            _ => format!(
                "The registers of {} threads cannot be read, so they have no stack.",
                threads.len()
            ),
        },
        Flaw::MissingImages => String::from(
            "The report is cut off before its binary images, so no symbols can be added. \
             Get all of it.",
        ),
        Flaw::NoThreadCrashed => String::from(
            "A Mac's core records no signal, and no thread in this one had faulted or sent one. \
             It may have come from another process.",
        ),
        Flaw::UncertainThread => String::from(
            "A Mac's core does not say which thread crashed. This thread's record of a fault may \
             be stale, and its code, which would tell, was not found.",
        ),
        Flaw::OfLaterFault { has_gone_on: true } => String::from(
            "The program ran on after this fault, and the dump was made on a later one. The registers \
             and frames are from the signal handler's records, the stack's values are lost, and \
             other memory may have changed.",
        ),
        Flaw::OfLaterFault { has_gone_on: false } => String::from(
            "The dump was made on a later signal, which came while this fault was being reported or \
             repeated.",
        ),
        Flaw::MissingMappings => String::from(
            "The target does not list its mappings, so a guard page counts as unmapped. \
             A core has them.",
        ),
        Flaw::OnlyALog {
            lack,
            capture: None,
        } => format!("{}.", lacking(*lack)),
        Flaw::OnlyALog {
            lack,
            capture: Some(capture),
        } => {
            format!("{}. To capture the crash: {capture}", lacking(*lack))
        }
        Flaw::FramesCutOut => String::from(
            "Frames were cut out of the log, so a frame may not be the caller of the one above it.",
        ),
        Flaw::LogReadInPart { lines } => format!(
            "Only the first {lines} lines were read, since the log is past Coroner's limit. \
             To see a later crash, pass only its part."
        ),
        Flaw::SeveralCrashes {
            count,
            may_be_more,
            line,
        } => format!(
            "The log has {}{count} crashes. This is the one at line {line}. \
             To see another, pass only its part.",
            if *may_be_more { "at least " } else { "" }
        ),
        Flaw::LogOfAnotherCrash => String::from(
            "The log is of another crash, with another signal or stack, so it was not used.",
        ),
        Flaw::LogOfPython => String::from(
            "The log was not used: its frames are Python's, which Coroner reads from a core itself.",
        ),
        Flaw::LogOfAnotherProcess { in_dump, in_log } => format!(
            "The log is of process {in_log}, not {in_dump}. \
             Its names are right only if both crashed alike."
        ),
    }
}

fn lacking(lack: Lack) -> &'static str {
    match lack {
        Lack::Stack => "This log has no stack, so it cannot tell where the crash was",
        Lack::Address => {
            "This log has no registers or memory, so it cannot tell the address, or which value \
             was bad"
        }
        Lack::Values => {
            "A log has no memory, so it cannot tell the values of variables, or where they came \
             from"
        }
    }
}

#[cfg(test)]
mod tests {
    use dump::{Flaw, Lack};

    #[test]
    fn each_flaw_has_a_code_and_states_its_evidence() {
        let log = |lack| Flaw::OnlyALog {
            lack,
            capture: Some("analyze run -- shop".into()),
        };
        let unread = |ids: &[u64]| Flaw::MissingRegisters {
            threads: ids.into(),
        };
        for (flaw, code, part) in [
            (
                Flaw::UnpackingStopped {
                    unpacked: 9,
                    error: "bad block".into(),
                },
                "damaged-dump",
                "after 9 bytes (bad block).",
            ),
            (
                Flaw::TruncatedCore {
                    size: 1,
                    whole_size: 2,
                },
                "truncated-dump",
                "only 1 of its 2 bytes",
            ),
            (Flaw::DamagedNotes, "damaged-dump", "notes are damaged"),
            (
                Flaw::PartialCommandLine,
                "partial-command-line",
                "first 80 bytes",
            ),
            (Flaw::TruncatedMinidump, "truncated-dump", "is cut off"),
            (unread(&[7]), "missing-registers", "of thread 7 cannot"),
            (unread(&[7, 8]), "missing-registers", "of 2 threads cannot"),
            (Flaw::MissingImages, "truncated-dump", "binary images"),
            (Flaw::MissingMappings, "missing-mappings", "guard page"),
            (Flaw::NoThreadCrashed, "uncertain-thread", "another process"),
            (Flaw::UncertainThread, "uncertain-thread", "may be stale"),
            (log(Lack::Stack), "log-only", "crash: analyze run -- shop"),
            (log(Lack::Address), "log-only", "which value was bad. To"),
            (log(Lack::Values), "log-only", "where they came from. To"),
            (Flaw::FramesCutOut, "truncated-dump", "cut out of the log"),
            (
                Flaw::SeveralCrashes {
                    count: 3,
                    may_be_more: false,
                    line: 40,
                },
                "several-crashes",
                "3 crashes. This is the one at line 40.",
            ),
            (Flaw::LogOfAnotherCrash, "log-mismatch", "was not used"),
            (
                Flaw::LogOfAnotherProcess {
                    in_dump: 1,
                    in_log: 2,
                },
                "log-mismatch",
                "process 2, not 1.",
            ),
        ] {
            let warning = super::flaw(&flaw);
            assert_eq!(warning.code, code);
            assert!(warning.message.contains(part), "{}", warning.message);
        }
    }
}
