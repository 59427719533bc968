//! A `RUSTC_WRAPPER` that captures compiler crashes.

fn main() -> std::process::ExitCode {
    coroner::commands::analyze_rustc()
}
