//! The two programs. They are here only to share code, and are no part of the library's API.

mod analyze;
#[cfg(target_os = "linux")]
mod bitcode;
mod options;
mod plugin;
#[cfg(target_os = "linux")]
mod replay;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod wrapper;

use std::io::Write;

pub use analyze::main as analyze;
#[cfg(target_os = "linux")]
pub use wrapper::main as analyze_rustc;

/// Off Linux there is no capture, and the compiler just runs.
#[cfg(not(target_os = "linux"))]
pub fn analyze_rustc() -> std::process::ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let status = arguments.next().and_then(|rustc| std::process::Command::new(rustc).args(arguments).status().ok());
    (status.and_then(|status| status.code()).unwrap_or(1) as u8).into()
}

/// Writes to stderr in one piece, so that parallel compilers do not mix their lines.
fn say(text: &str) {
    let lines: String = text.lines().map(|line| format!("analyze: {}\n", report::printable(line))).collect();
    // There is nowhere left to report a failure to write this.
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
