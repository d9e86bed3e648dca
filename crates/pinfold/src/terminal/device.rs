//! Finding the terminal, on Unix and on Windows.

use std::fs::File;
use std::io::{self, IsTerminal};

pub(crate) use self::system::*;

#[cfg(unix)]
mod system {
    use std::os::fd::AsFd;

    use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

    use super::{File, IsTerminal, io};

    /// The terminal's input and output, if this process is attached to one, and in its foreground.
    pub(crate) fn terminal() -> Option<(File, File)> {
        let attached = [
            io::stdin().as_fd().try_clone_to_owned(),
            io::stderr().as_fd().try_clone_to_owned(),
        ];
        let attached = attached
            .into_iter()
            .flatten()
            .find(IsTerminal::is_terminal)?;
        let terminal = File::options()
            .read(true)
            .write(true)
            .open("/dev/tty")
            .unwrap_or_else(|_| attached.into());
        let is_behind = tcgetpgrp(&terminal).is_ok_and(|group| group != rustix::process::getpgrp());
        terminal
            .try_clone()
            .ok()
            .filter(|_| !is_behind)
            .zip(Some(terminal))
    }

    pub(crate) fn discard_typed(terminal: &File) {
        let _ = tcflush(terminal, QueueSelector::IFlush);
    }
}

#[cfg(windows)]
mod system {

    use super::{File, IsTerminal, io};

    pub(crate) fn terminal() -> Option<(File, File)> {
        let open = |name| File::options().read(true).write(true).open(name).ok();
        (io::stdin().is_terminal() || io::stderr().is_terminal())
            .then(|| open("CONIN$").zip(open("CONOUT$")))?
    }

    /// Only a confined command is followed by a question, and there is none here.
    pub(crate) fn discard_typed(_: &File) {}
}
