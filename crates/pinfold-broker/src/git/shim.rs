//! What git starts in place of `ssh`, inside the sandbox. It holds nothing, and only passes its
//! streams to the broker.
//!
//! It sends one line of JSON and then its input. What comes back is in frames: a kind, a length in
//! four bytes, and that many bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;

use serde::{Deserialize, Serialize};

use crate::routes::{OWN_HOST, SSH_PORT};

/// Set in the helper that is to stand in for `ssh`.
pub const SHIM_VARIABLE: &str = crate::setup::SHIM_VARIABLE;

pub(super) const OUTPUT: u8 = 1;
pub(super) const ERRORS: u8 = 2;
/// Its one byte is the exit status.
pub(super) const EXIT: u8 = 3;
/// The status with which `ssh` tells of a failure of its own.
pub(super) const FAILURE: u8 = 255;

#[derive(Serialize, Deserialize)]
pub(super) struct Invocation {
    pub(super) arguments: Vec<String>,
    /// The value of `GIT_PROTOCOL`.
    pub(super) protocol: Option<String>,
}

/// Stands in for `ssh` with this process's arguments and streams, and returns the exit status.
pub fn run_ssh_shim() -> u8 {
    relay().unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "pinfold: the connection to the broker has failed: {error}"
        );
        FAILURE
    })
}

fn relay() -> io::Result<u8> {
    let arguments = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into())
        .collect();
    let invocation = Invocation {
        arguments,
        protocol: std::env::var("GIT_PROTOCOL").ok(),
    };
    let mut broker = TcpStream::connect((OWN_HOST, SSH_PORT))?;
    broker.set_nodelay(true)?;
    broker.write_all(format!("{}\n", serde_json::to_string(&invocation)?).as_bytes())?;
    let mut frames = BufReader::with_capacity(128 << 10, broker.try_clone()?);
    std::thread::spawn(move || {
        // Not `io::copy`, which would splice, and so keep git's pipe locked while it waits.
        let mut buffer = vec![0; 64 << 10];
        while let Ok(size @ 1..) = io::stdin().read(&mut buffer)
            && broker.write_all(&buffer[..size]).is_ok()
        {}
        let _ = broker.shutdown(Shutdown::Write);
    });
    // Git waits for packets that end in no line feed, so the output must have no buffer.
    let (mut output, mut bytes) = (
        File::from(io::stdout().as_fd().try_clone_to_owned()?),
        Vec::new(),
    );
    loop {
        let mut head = [0; 5];
        frames.read_exact(&mut head)?;
        let [kind, size @ ..] = head;
        bytes.resize(u32::from_be_bytes(size) as usize, 0);
        frames.read_exact(&mut bytes)?;
        match kind {
            OUTPUT => output.write_all(&bytes)?,
            ERRORS => io::stderr().write_all(&bytes)?,
            _ => return Ok(bytes.first().copied().unwrap_or(FAILURE)),
        }
    }
}
