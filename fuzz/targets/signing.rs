//! Whatever a command sends to the signing socket, the agent behind it is asked for git signatures
//! only. The stand-in is private to its crate, so its source is compiled in here.
#![no_main]
#![allow(dead_code, reason = "the sandbox uses the rest")]
#![allow(unfulfilled_lint_expectations, reason = "nothing here is public")]

#[path = "../../crates/pinfold-sandbox/src/outcome.rs"]
mod outcome;
#[path = "../../crates/pinfold-sandbox/src/unix/signing.rs"]
mod signing;

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};

struct Signing {
    agent: std::path::PathBuf,
    public_key: String,
}

/// Each request that may pass: how it starts, and how many bytes of digest and flags follow.
const PASSING: [(&[u8], usize); 2] = [
    (b"\0\0\0\x4f\x0d\0\0\0\x03key\0\0\0\x3fSSHSIG\0\0\0\x03git\0\0\0\0\0\0\0\x06sha256\0\0\0\x20", 36),
    (b"\0\0\0\x6f\x0d\0\0\0\x03key\0\0\0\x5fSSHSIG\0\0\0\x03git\0\0\0\0\0\0\0\x06sha512\0\0\0\x40", 68),
];

libfuzzer_sys::fuzz_target!(|sent: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let key = Signing {
        agent: folder.path().join("agent"),
        public_key: "type a2V5".into(),
    };
    let listener = UnixListener::bind(&key.agent).unwrap();
    let signer = signing::Signer::connect(&key).unwrap();
    let (mut agent, (mut command, stand_in)) =
        (listener.accept().unwrap().0, UnixStream::pair().unwrap());
    agent.write_all(&b"\0\0\0\x01\x05".repeat(16)).unwrap();
    // Nobody reads the answers, so there must be few enough for the socket to hold.
    command.write_all(&sent[..sent.len().min(512)]).unwrap();
    command.shutdown(Shutdown::Write).unwrap();
    let _ = signer.serve(&stand_in, drop);

    let mut heard = Vec::new();
    agent.set_nonblocking(true).unwrap();
    let _ = agent.read_to_end(&mut heard);
    let mut rest = &heard[..];
    while !rest.is_empty() {
        rest = PASSING
            .iter()
            .find_map(|(start, more)| rest.strip_prefix(*start)?.get(*more..))
            .unwrap();
    }
});
