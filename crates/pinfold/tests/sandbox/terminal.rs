//! An interactive shell on a real pseudo-terminal, as a person would have it.

use std::fs::File;
use std::io::Write;
use std::process::Child;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::fixture::Fixture;
use crate::running::read_through;

pub(crate) const PROMPT: &str = "prompt> ";

pub(crate) struct Terminal {
    keyboard: File,
    shell: Child,
    seen: String,
}

impl Terminal {
    /// An unconfined bash at its prompt, in which `$PINFOLD` is the binary.
    pub(crate) fn open(fixture: &Fixture) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = openpt(flags).unwrap();
        unlockpt(&keyboard).unwrap();
        let screen = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut command = fixture.program("setsid");
        command.args([
            "--ctty",
            // A shell's background job starts with these ignored.
            "env",
            "--default-signal=INT,QUIT",
            "bash",
            "--norc",
            "--noediting",
            "+o",
            "history",
            "-i",
        ]);
        command
            .env("PS1", PROMPT)
            .env("TERM", "xterm")
            .env("PINFOLD", &fixture.binary);
        command
            .stdin(screen.try_clone().unwrap())
            .stdout(screen.try_clone().unwrap())
            .stderr(screen);
        let mut terminal = Self {
            keyboard: keyboard.into(),
            shell: command.spawn().unwrap(),
            seen: String::new(),
        };
        terminal.resize(24, 80);
        terminal.expect(PROMPT);
        terminal
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// The output up to and including `mark`. What is typed is echoed, so a mark must not be a part
    /// of that.
    #[track_caller]
    pub(crate) fn expect(&mut self, mark: &str) -> String {
        read_through(&mut self.keyboard, &mut self.seen, mark)
    }

    /// Waits for the prompt, and returns the last command's exit status.
    #[track_caller]
    pub(crate) fn status(&mut self) -> u8 {
        self.expect(PROMPT);
        self.press("echo $?\n");
        let output = self.expect(PROMPT);
        output
            .lines()
            .find_map(|line| line.trim().parse().ok())
            .unwrap_or_else(|| panic!("no status in {output:?}"))
    }

    pub(crate) fn resize(&self, rows: u16, columns: u16) {
        tcsetwinsize(
            &self.keyboard,
            Winsize {
                ws_row: rows,
                ws_col: columns,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
