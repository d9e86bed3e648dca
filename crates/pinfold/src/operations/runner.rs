//! Runs the fixed commands of one operation on the host, within its limits.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use pinfold_engine::exec::HostCommand;
use pinfold_engine::resolve::host_search_path;
use pinfold_engine::text::{Excerpt, command_line};
use pinfold_policy::HostContext;

use super::error::{OperationError, Result};
use super::journal::{Entry, Journal};
use crate::Policy;
use crate::progress::{Observer, Watch};

/// The most bytes of a log: its start and its end.
const MAX_LOG: usize = 1 << 20;
/// The most bytes of a listing that are parsed.
const MAX_LISTING: usize = 16 << 20;

/// The choice, if it is one of those that there are. It can be left out where there is only one.
pub(super) fn pick(name: &str, chosen: Option<&str>, found: &[String]) -> Result<String> {
    match (chosen, found) {
        (Some(chosen), _) if found.iter().any(|each| each == chosen) => Ok(chosen.into()),
        (None, [only]) => Ok(only.clone()),
        (_, []) => Err(OperationError::NothingToChoose(name.into())),
        _ => Err(OperationError::MustChoose {
            name: name.into(),
            values: found.iter().take(300).cloned().collect(),
        }),
    }
}

pub(super) struct Run<'a> {
    policy: &'a Policy,
    pub(super) journal: &'a Journal,
    entry: &'a Entry,
    observer: &'a dyn Observer,
    deadline: Instant,
    pub(super) variables: BTreeMap<String, String>,
    log: Excerpt,
    /// Written as output arrives, so that an interrupted operation has a log too.
    file: File,
    room: usize,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        journal: &'a Journal,
        entry: &'a Entry,
        limit: Duration,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        // No program is found in a folder that an agent can write.
        let variables = [(
            "PATH".into(),
            host_search_path(policy.composed()).to_string_lossy().into(),
        )]
        .into();
        let (file, log) = (journal.open(&entry.id, "log")?, Excerpt::new(MAX_LOG));
        journal.open(&entry.id, "tree")?;
        Ok(Self {
            policy,
            journal,
            entry,
            observer,
            deadline: Instant::now() + limit,
            variables,
            log,
            file,
            room: MAX_LOG,
        })
    }

    pub(super) fn context(&self) -> &'a HostContext {
        &self.policy.composed().context
    }

    pub(super) fn scratch(&self) -> &'a Path {
        &self.entry.scratch
    }

    pub(super) fn choice(&self, name: &str) -> Option<&'a str> {
        self.entry.choices.get(name).map(String::as_str)
    }

    pub(super) fn pick(&self, name: &str, found: &[String]) -> Result<String> {
        pick(name, self.choice(name), found)
    }

    fn append(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
        let start = &bytes[..bytes.len().min(self.room)];
        self.room -= start.len();
        let _ = self.file.write_all(start);
    }

    /// Announces a command, unless the operation is over.
    fn job(&mut self, words: &[&str]) -> Result<HostCommand> {
        self.pause(Duration::ZERO)?;
        let words: Vec<String> = words.iter().map(|word| (*word).into()).collect();
        self.observer.note(&command_line(&words));
        self.append(format!("$ {}\n", command_line(&words)).as_bytes());
        Ok(HostCommand::new(
            words,
            self.context().project.clone(),
            self.variables.clone(),
        ))
    }

    fn watch(&self, is_shown: bool) -> Watch<'a> {
        Watch {
            observer: self.observer,
            is_shown,
            cancel_mark: Some(self.journal.path(&self.entry.id, "cancel")),
        }
    }

    /// Waits, and fails if the operation is cancelled or out of time.
    pub(super) fn pause(&self, time: Duration) -> Result<()> {
        std::thread::sleep(time);
        if self.watch(false).is_cancelled() {
            Err(OperationError::Cancelled)
        } else if Instant::now() >= self.deadline {
            Err(OperationError::TimedOut)
        } else {
            Ok(())
        }
    }

    /// Runs a command. Returns its exit status, and its output and errors.
    pub(super) fn attempt(&mut self, words: &[&str], is_shown: bool) -> Result<(u8, String)> {
        let (job, watch, mut output) = (
            self.job(words)?,
            self.watch(is_shown),
            Excerpt::new(MAX_LISTING),
        );
        // This empty file is the command's input, so its lock lasts while any process of the
        // command has it open.
        let tree = File::open(self.journal.path(&self.entry.id, "tree"))?;
        tree.lock_shared()?;
        let child = job.spawn(
            Some(tree.into()),
            self.deadline.saturating_duration_since(Instant::now()),
        )?;
        let outcome = watch.follow(child, &mut |bytes| {
            self.append(bytes);
            output.push(bytes);
        })?;
        match outcome.stopped() {
            None => Ok((outcome.status(), output.text())),
            _ => Err(self
                .pause(Duration::ZERO)
                .err()
                .unwrap_or(OperationError::Killed)),
        }
    }

    fn succeed(&mut self, words: &[&str], is_shown: bool) -> Result<String> {
        match self.attempt(words, is_shown)? {
            (0, output) => Ok(output),
            (127, _) => Err(OperationError::ProgramMissing(words[0].into())),
            (status, _) => Err(OperationError::CommandFailed {
                program: words[0].into(),
                status,
                id: self.entry.id.clone(),
            }),
        }
    }

    /// Runs a command that must succeed, and shows its output.
    pub(super) fn step(&mut self, words: &[&str]) -> Result<String> {
        self.succeed(words, true)
    }

    /// Runs a command that must succeed, for its output.
    pub(super) fn listing(&mut self, words: &[&str]) -> Result<String> {
        self.succeed(words, false)
    }

    /// Starts an app or an emulator that is meant to outlive the operation. Returns its process id.
    pub(super) fn leave_running(&mut self, words: &[&str]) -> Result<u32> {
        let mut command = self.job(words)?.to_std();
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let started = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut child = started.map_err(|source| OperationError::Spawn {
            program: words[0].into(),
            source,
        })?;
        let id = child.id();
        std::thread::spawn(move || child.wait());
        Ok(id)
    }

    /// Stores the log with its end, and returns it.
    pub(super) fn close(mut self) -> std::io::Result<String> {
        let text = self.log.text();
        self.file.rewind()?;
        self.file.write_all(text.as_bytes())?;
        self.file.set_len(text.len() as u64).map(|()| text)
    }
}
