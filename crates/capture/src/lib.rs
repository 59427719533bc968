//! Runs a command as if nothing were in between, and catches its crash, or any child's, as a core.
//!
//! The supervisor forks and takes over the process's signals, so it must be the only thread.
#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "ptrace, signals and fork")]

mod inherited;
mod job;
mod launch;
mod memory_map;
mod process;
mod ptrace;
mod signals;
mod supervisor;
mod untraceable;

pub use launch::{die_like, in_child};
pub use process::{Crashed, Invocation};
pub use supervisor::{Outcome, is_crash, supervise};
