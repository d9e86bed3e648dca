//! Starting the command's program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::Pid;

use crate::linux::channel::Event;
use crate::linux::limits::Limits;
use crate::linux::sys::{self, Signals};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Finds the program as a shell would, by the command's own `PATH`.
pub(super) fn start(
    command: &[OsString],
    environment: &BTreeMap<OsString, OsString>,
    signal_mask: Signals,
    has_namespaces: bool,
    limits: &Limits,
) -> io::Result<Pid> {
    let spawn = |program: &Path, words: &[OsString]| {
        let mut command = Command::new(program);
        command
            .arg0(&words[0])
            .args(&words[1..])
            .env_clear()
            .envs(environment);
        limits.apply_to(&mut command);
        command.spawn()
    };
    let name = Path::new(&command[0]);
    let program = if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        name.to_owned()
    } else {
        let search_path = environment
            .get(OsStr::new("PATH"))
            .map_or(DEFAULT_PATH.as_ref(), OsString::as_os_str);
        let found = || {
            std::env::split_paths(search_path)
                .map(|folder| Path::new(".").join(folder).join(name))
                .filter(|path| path.is_file())
        };
        let runnable =
            found().find(|path| rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok());
        runnable
            .or_else(|| found().next())
            .ok_or(io::ErrorKind::NotFound)?
    };
    // A Ctrl-C or the like that came before the command existed is meant for it.
    let early: Vec<i32> = [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP]
        .into_iter()
        .filter(|&signal| sys::take_signal_from_outside(signal, has_namespaces))
        .collect();
    let blocked = signal_mask.set_mask();
    let child = spawn(&program, command).or_else(|error| match sys::errno_of(&error) {
        // A script with no `#!` line, which a shell runs itself.
        Errno::NOEXEC => spawn(
            "/bin/sh".as_ref(),
            &[&["sh".into(), program.clone().into()], &command[1..]].concat(),
        ),
        _ => Err(error),
    });
    blocked.set_mask();
    let command = Pid::from_child(&child?);
    for signal in early {
        let _ = sys::send_signal(command.as_raw_pid(), signal);
    }
    Ok(command)
}

pub(super) fn not_started(program: &OsStr, error: &io::Error) -> Event {
    let (status, cause) = match error.kind() {
        io::ErrorKind::NotFound => (127, "command not found".to_owned()),
        _ => (126, error.to_string()),
    };
    Event::Ended {
        status,
        not_started: Some(format!("{}: {cause}", program.display())),
        lingers: false,
    }
}
