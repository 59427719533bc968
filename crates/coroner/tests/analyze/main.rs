//! Real programs, built and crashed for each test. One binary, so that it is linked once.

mod capture;
mod cases;
mod command;
mod compilers;
mod damage;
mod damage_crafted;
mod damage_limits;
mod damage_safety;
mod debuggers;
mod dwarf_oracle;
mod formats;
mod generated;
mod issues;
mod jit;
mod json;
mod logs;
mod macos;
mod minidumps;
mod signatures;
mod stacks;
mod support;
mod symbol_files;
mod variables;
