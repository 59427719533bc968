//! Catching a crash as it happens, with Linux's ptrace.

mod job;
mod memory_map;
mod process;
mod ptrace;
mod supervisor;
mod untraceable;

pub use process::Crashed;
pub use supervisor::supervise;
