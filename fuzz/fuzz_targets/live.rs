//! The answers of a debugger's plugin.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| coroner_fuzz::debugger(input));
