//! Anything that a command sends to the broker is understood or refused. Nothing is sent on.
#![no_main]

libfuzzer_sys::fuzz_target!(|sent: &[u8]| pinfold_broker::fuzzing::parse(sent));
