//! What Coroner knows about libc, C++, Rust and LLVM
