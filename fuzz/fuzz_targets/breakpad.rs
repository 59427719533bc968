//! Breakpad files, against a valid minidump.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| coroner_fuzz::symbol_file(input));
