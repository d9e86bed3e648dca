//! Passes a bulk transfer on without copying it through this process.

use std::io;
use std::net::TcpStream;

use rustix::io::retry_on_intr;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

const CHUNK: usize = 1 << 20;

/// Moves all that is still to come. Does nothing if there is no pipe to be had.
pub(crate) fn move_rest(
    from: &TcpStream,
    to: &TcpStream,
    on_progress: impl Fn(),
) -> io::Result<()> {
    let Ok((outlet, inlet)) = pipe_with(PipeFlags::CLOEXEC) else {
        return Ok(());
    };
    let _ = fcntl_setpipe_size(&inlet, CHUNK);

    loop {
        let mut held =
            retry_on_intr(|| splice(from, None, &inlet, None, CHUNK, SpliceFlags::empty()))?;
        if held == 0 {
            return Ok(());
        }
        while held > 0 {
            held -= retry_on_intr(|| splice(&outlet, None, to, None, held, SpliceFlags::empty()))?;
            on_progress();
        }
    }
}
