//! Linux's structures, which turn up in more than one format and in the crashed process's own memory.

mod auxv;
mod command_line;
mod siginfo;

pub(crate) use auxv::Auxv;
pub(crate) use command_line::start_of_process;
pub use siginfo::{
    BUS_ADRALN, BUS_ADRERR, FPE_INTDIV, SEGV_ACCERR, SEGV_MAPERR, SI_KERNEL, SIGINFO_PREFIX, siginfo, signal, stop,
};
