//! Any payload, from each client, is judged or refused. Nothing is run.
#![no_main]

libfuzzer_sys::fuzz_target!(|payload: &[u8]| pinfold::cli::fuzzing::hook(payload));
