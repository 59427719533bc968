//! Real programs, built and crashed for each test. One binary, so that it is linked once.

mod capture;
mod cases;
mod command;
mod compilers;
mod damage;
mod debuggers;
mod debuginfod;
mod dwarf_oracle;
mod formats;
mod generated;
mod help;
mod issues;
mod jit;
mod json;
mod logs;
mod macos;
mod minidumps;
mod missing_files;
mod newest;
mod signatures;
mod stacks;
mod support;
mod symbol_files;
mod variables;
