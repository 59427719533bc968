//! Apple's crash reports, as JSON and as text.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| coroner_fuzz::dump(input));
