//! Protected files that may be written with one harmless content.
//!
//! The gate cannot see what a caller will write. So the caller gets a file in memory, and the gate
//! looks at it when the next call comes. No descriptor of the real file is ever handed out.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pinfold_policy::{Access, MatchKind, Target};
use rustix::fs::{FlockOperation, MemfdFlags, Mode, OFlags, flock, memfd_create};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::Gate;
use super::blocks::BlockReporter;
use super::caller::{Caller, own_name};
use super::files::{create, read_regular, remove};
use super::paths::{locate, target_at};
use crate::linux::channel::Channel;
use crate::outcome::Attempt;
use crate::unix::locked;

const MAX_STAGED: usize = 64;
const MAX_SIZE: u64 = 16 << 20;
const DIFFERS: &str = "This protected file can only be given the content that the project has.";

/// What a staged file may turn out to hold.
enum Expected {
    /// What the real file has already.
    Same(Vec<u8>),
    /// What the gate has copied there from the project's own protected file.
    Copy(Vec<u8>),
    /// One of git's pointers, which is written once it has been checked.
    Pointer,
}

struct Staged {
    real: PathBuf,
    writer: Pid,
    file: File,
    expected: Expected,
}

impl Staged {
    fn content(&self) -> Vec<u8> {
        let size = self.file.metadata().map_or(0, |found| found.len());
        let mut content = vec![0; size.min(MAX_SIZE + 1) as usize];
        let read = self.file.read_at(&mut content, 0).unwrap_or(0);
        content.truncate(read);
        content
    }

    /// The writer's descriptor holds a lock, which goes with its last copy.
    fn is_closed(&self) -> bool {
        flock(&self.file, FlockOperation::NonBlockingLockExclusive).is_ok()
    }
}

/// The writes that have not been judged yet.
#[derive(Default)]
pub(crate) struct StagedFiles(Mutex<Vec<Staged>>);

impl StagedFiles {
    /// Reports the refused writes that no later call has brought to light.
    pub(crate) fn report_rest(&self, channel: &Channel) {
        for staged in locked(&self.0).iter().filter(|staged| staged.is_closed()) {
            let cause = match &staged.expected {
                Expected::Same(content) | Expected::Copy(content)
                    if *content == staged.content() =>
                {
                    continue;
                }
                Expected::Same(_) | Expected::Copy(_) => Some(DIFFERS.into()),
                Expected::Pointer => None,
            };
            BlockReporter::new(channel).record(Attempt::Write, staged.real.as_os_str(), cause);
        }
    }
}

pub(super) fn is_program(caller: &Caller, name: &str) -> bool {
    caller
        .read_own("comm")
        .is_ok_and(|own| own.trim_end() == name)
}

impl Gate<'_> {
    /// A stand-in for a file that the caller may not write, if some content would be harmless.
    pub(super) fn stage(&self, caller: &Caller, target: &Target) -> Result<Option<OwnedFd>> {
        let real = target.real();
        if locked(&self.staged.0).len() >= MAX_STAGED {
            return Ok(None);
        }
        let expected = if is_program(caller, "git") && self.may_be_new_pointer(target) {
            match real.ends_with("commondir") {
                // Git reads this back before it makes another call that the gate sees.
                true => {
                    self.adopt_umask(caller)?;
                    self.journal_creation(real);
                    create(real, b"../..\n", Mode::from_raw_mode(0o666))?;
                    Expected::Same(b"../..\n".into())
                }
                false => Expected::Pointer,
            }
        } else if self.is_generated_hook(caller, target) {
            Expected::Same(read_regular(real, MAX_SIZE)?.0)
        } else if matches!(locate(real), Err(Errno::NOENT))
            && let Some(original) = self.original_of(real)
            && let Ok((content, mode)) = read_regular(&original, MAX_SIZE)
        {
            self.adopt_umask(caller)?;
            self.journal_creation(real);
            create(real, &content, mode)?;
            Expected::Copy(content)
        } else {
            return Ok(None);
        };
        let file = memfd_create("staged", MemfdFlags::CLOEXEC)?;
        let theirs = rustix::fs::open(
            own_name(&file),
            OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        flock(&theirs, FlockOperation::NonBlockingLockExclusive)?;
        locked(&self.staged.0).push(Staged {
            real: real.to_owned(),
            writer: caller.process()?,
            file: file.into(),
            expected,
        });
        Ok(Some(theirs))
    }

    /// Judges what has been written. A refusal fails the writer's present call, since its write
    /// has already returned.
    pub(super) fn settle_staged(&self, caller: &Caller) -> Result<()> {
        let mut result = Ok(());
        locked(&self.staged.0).retain(|staged| {
            let (is_closed, content) = (staged.is_closed(), staged.content());
            let settled = match &staged.expected {
                Expected::Pointer if !is_closed => return true,
                Expected::Pointer => self.write_pointer(caller, &staged.real, &content),
                Expected::Same(known) | Expected::Copy(known) => {
                    if !is_closed && known.starts_with(&content) {
                        return true;
                    }
                    if *known == content {
                        return false;
                    }
                    if matches!(staged.expected, Expected::Copy(_)) {
                        let _ = remove(&staged.real);
                    }
                    Err(self.refuse_because(&staged.real, DIFFERS))
                }
            };
            if caller.process() == Ok(staged.writer) {
                result = result.and(settled);
            }
            false
        });
        result
    }

    /// Whether this is a hook that its manager writes anew on every install.
    fn is_generated_hook(&self, caller: &Caller, target: &Target) -> bool {
        let real = target.real();
        let is_huskys = || {
            real.parent().is_some_and(|folder| folder.ends_with("_"))
                && real.with_file_name("husky.sh").is_file()
        };
        self.protection_of(target).is_some()
            && self.allows(Access::Read, target)
            && real.symlink_metadata().is_ok_and(|found| found.is_file())
            && (is_huskys() || (target.git_part().is_some() && is_program(caller, "lefthook")))
    }

    /// Husky and lefthook remove a file before they write it again. It stays, to be compared.
    pub(super) fn is_about_to_be_rewritten(&self, caller: &Caller, target: &Target) -> bool {
        !self.allows(Access::Write, target)
            && !is_program(caller, "rm")
            && (target.real().ends_with("husky.sh") || is_program(caller, "lefthook"))
            && self.is_generated_hook(caller, target)
    }

    /// For a client's file in a copy of the project, such as `copy/.claude/skills/x`: the project's
    /// own. `HEAD` would not do, since a command can commit anything.
    pub(super) fn original_of(&self, real: &Path) -> Option<PathBuf> {
        if !self.is_nested_client_file(real) {
            return None;
        }
        let top = match &self.policy.repository {
            Some(repository) => &repository.top,
            None => &self.policy.context.project,
        };
        let mut rest = real.strip_prefix(top).ok()?.iter();
        while rest.next().is_some() {
            let original = target_at(top.join(rest.as_path()));
            if self.ruling(Access::Write, &original).matched == MatchKind::Protected
                && self.allows(Access::Read, &original)
                && locate(original.real()).is_ok()
            {
                return Some(original.real().to_owned());
            }
        }
        None
    }
}
