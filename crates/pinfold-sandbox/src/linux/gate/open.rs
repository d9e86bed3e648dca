//! Opening files, and running programs.

use std::os::fd::OwnedFd;
use std::path::Path;

use pinfold_policy::{Access, Target};
use rustix::fs::{FileType, Mode, OFlags, Stat, lstat};
use rustix::io::{Errno, Result};

use super::caller::{Caller, own_name};
use super::paths::{Destination, Object, OpenFile, WrittenPath, open_real, target_at};
use super::{Gate, Reply};
use crate::layout::{Content, PLAIN_DEVICES, TERMINAL_DEVICES};
use crate::linux::sys::errno_of;
use crate::outcome::Attempt;

/// `open` ignores the flags that it does not know, but `openat2` refuses them.
const KNOWN_FLAGS: OFlags = OFlags::from_bits_retain(0o37_777_703);
/// `O_TMPFILE` without the `O_DIRECTORY` that is part of it.
const TMPFILE: OFlags = OFlags::TMPFILE.difference(OFlags::DIRECTORY);

/// One call to open a file.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    caller: &'a Caller,
    id: u64,
    flags: OFlags,
    mode: Mode,
}

impl<'a> Request<'a> {
    pub(super) fn new(
        caller: &'a Caller,
        id: u64,
        written: &WrittenPath,
        flags: OFlags,
        mode: u32,
    ) -> Result<Self> {
        let mut flags = (flags & KNOWN_FLAGS) | OFlags::NOCTTY;
        if written.means_folder() {
            if flags.contains(OFlags::CREATE) {
                return Err(if written.ends_in_dots() && flags.contains(OFlags::EXCL) {
                    Errno::EXIST
                } else {
                    Errno::ISDIR
                });
            }
            flags = (flags | OFlags::DIRECTORY) - OFlags::NOFOLLOW;
        }
        let mode = if flags.intersects(OFlags::CREATE | TMPFILE) {
            super::tree::new_mode(mode)
        } else {
            Mode::empty()
        };
        Ok(Self {
            caller,
            id,
            flags,
            mode,
        })
    }

    fn reads(&self) -> bool {
        self.flags & OFlags::ACCMODE != OFlags::WRONLY
    }

    fn writes(&self) -> bool {
        self.flags & OFlags::ACCMODE != OFlags::RDONLY || self.flags.contains(OFlags::TRUNC)
    }

    fn is_exclusive(&self) -> bool {
        self.flags.contains(OFlags::CREATE | OFlags::EXCL)
    }

    fn follows(&self) -> bool {
        !self.flags.contains(OFlags::NOFOLLOW) && !self.is_exclusive()
    }

    fn accesses(&self) -> impl Iterator<Item = Access> + use<> {
        [
            self.writes().then_some(Access::Write),
            self.reads().then_some(Access::Read),
        ]
        .into_iter()
        .flatten()
    }

    fn reply(&self, file: OwnedFd, mode: u32) -> Reply {
        Reply::File {
            file,
            close_on_exec: self.flags.contains(OFlags::CLOEXEC),
            may_be_run: self.writes() && mode & 0o111 != 0,
        }
    }
}

fn kind_of(found: &Stat) -> FileType {
    FileType::from_raw_mode(found.st_mode)
}

impl Gate<'_> {
    pub(super) fn open(
        &self,
        caller: &Caller,
        id: u64,
        written: &WrittenPath,
        flags: OFlags,
        mode: u32,
    ) -> Result<Reply> {
        let request = Request::new(caller, id, written, flags, mode)?;
        if let Some(reply) = self.open_fast(request, written) {
            return reply;
        }
        match written.follow(caller, request.follows())? {
            Destination::Open(file) => self.reopen(request, OpenFile::of(file)?),
            Destination::Name(target, walk_error) => self.open_name(request, &target, walk_error),
        }
    }

    /// The quick way, for a plain file or folder that is allowed and has no link on its path.
    /// `None` in any other case.
    pub(super) fn open_fast(
        &self,
        request: Request<'_>,
        written: &WrittenPath,
    ) -> Option<Result<Reply>> {
        let target = target_at(written.lexical()?);
        let is_own = |content| matches!(content, Content::Host { .. } | Content::Private);
        let is_replaced = || {
            self.outer_ring.is_some()
                && self
                    .layout
                    .files
                    .iter()
                    .any(|(file, _)| file == target.real())
        };
        if request.flags.contains(TMPFILE)
            || !is_own(self.content_at(target.real()))
            || is_replaced()
        {
            return None;
        }
        let found = match if request.is_exclusive() {
            Err(Errno::NOENT)
        } else {
            lstat(target.real())
        } {
            Ok(found) if matches!(kind_of(&found), FileType::RegularFile | FileType::Directory) => {
                Some(found)
            }
            Err(Errno::NOENT) => None,
            _ => return None,
        };
        let creates = found.is_none() && request.flags.contains(OFlags::CREATE);
        let needs_care = creates && super::git_guard::may_complete(target.real());
        if needs_care
            || !request
                .accesses()
                .chain(creates.then_some(Access::Write))
                .all(|access| self.allows(access, &target))
        {
            return None;
        }
        match self.open_allowed(request, &target, found.as_ref()) {
            Err(Errno::LOOP) => None,
            reply => Some(reply),
        }
    }

    fn open_name(
        &self,
        request: Request<'_>,
        target: &Target,
        walk_error: Option<Errno>,
    ) -> Result<Reply> {
        let real = target.real();
        if self.layout.shows_host_at(real)
            && !request.writes()
            && walk_error.is_none()
            && let Some((_, text)) = self.layout.files.iter().find(|(file, _)| file == real)
        {
            let file = super::git_view::in_memory(text.as_bytes(), None)
                .map_err(|error| errno_of(&error))?;
            return Ok(request.reply(file.into(), 0));
        }
        let found = walk_error.map_or_else(|| lstat(real), Err);
        let replaces = match found {
            Ok(_) => !request.is_exclusive(),
            Err(errno) => errno == Errno::NOENT,
        };
        if replaces
            && walk_error.is_none()
            && request.flags.contains(OFlags::CREATE)
            && !request.reads()
            && !request.flags.contains(OFlags::APPEND)
            && !self.allows(Access::Write, target)
            && let Some(file) = self.stage(request.caller, target)?
        {
            // As for a program, no copy of the descriptor may linger here.
            return Ok(request.reply(file, 0o111));
        }
        match found {
            _ if request.flags.contains(TMPFILE) => {
                if !self.allows(Access::Write, &target_at(real.join("#"))) {
                    return Err(self.refuse(Access::Write, target));
                }
            }
            Ok(_) if request.is_exclusive() => return Err(Errno::EXIST),
            Ok(found) if kind_of(&found) == FileType::Symlink => return Err(Errno::LOOP),
            Ok(found) if kind_of(&found) == FileType::Directory && request.writes() => {
                return Err(Errno::ISDIR);
            }
            Ok(found)
                if kind_of(&found) == FileType::CharacterDevice
                    && self.content_at(real) == Content::Devices =>
            {
                return self.open_device(request, target);
            }
            Ok(_) => request
                .accesses()
                .try_for_each(|access| self.permit(access, target))?,
            Err(_) if request.flags.contains(OFlags::CREATE) => {
                self.permit_creation(target)?;
                request
                    .accesses()
                    .try_for_each(|access| self.permit(access, target))?;
            }
            Err(errno) => {
                request
                    .accesses()
                    .try_for_each(|access| self.permit_existing(access, target))?;
                return Err(self.missing(Attempt::Read, real, errno));
            }
        }
        walk_error.map_or_else(
            || self.open_allowed(request, target, found.as_ref().ok()),
            Err,
        )
    }

    fn open_allowed(
        &self,
        request: Request<'_>,
        target: &Target,
        found: Option<&Stat>,
    ) -> Result<Reply> {
        let Request {
            flags,
            mode,
            caller,
            ..
        } = request;
        if found.is_some_and(|found| kind_of(found) == FileType::Fifo) {
            return self.open_held(
                request,
                super::paths::locate(target.real())?,
                FileType::Fifo,
                0,
            );
        }
        if flags.contains(TMPFILE) || (found.is_none() && flags.contains(OFlags::CREATE)) {
            self.adopt_umask(caller)?;
        }
        if !flags.contains(TMPFILE)
            && found.is_none_or(|found| kind_of(found) == FileType::RegularFile)
        {
            self.journal_open(target.real(), flags);
        }
        let opened = open_real(target.real(), flags, mode);
        let is_plain_read = !request.writes() && !flags.contains(OFlags::CREATE);
        let file = if is_plain_read {
            self.as_git_sees(caller, target.real(), opened)
        } else {
            opened
        }?;
        match found {
            Some(found) if !flags.contains(TMPFILE) => Ok(request.reply(file, found.st_mode)),
            _ => Ok(request.reply(file, mode.bits())),
        }
    }

    /// Opens a file anew. One that waits for its other end does so on a worker.
    fn open_held(
        &self,
        request: Request<'_>,
        file: OwnedFd,
        kind: FileType,
        mode: u32,
    ) -> Result<Reply> {
        let flags =
            (request.flags | OFlags::CLOEXEC) - OFlags::NOFOLLOW - OFlags::CREATE - OFlags::EXCL;
        let close_on_exec = request.flags.contains(OFlags::CLOEXEC);
        if kind != FileType::Fifo || flags.contains(OFlags::NONBLOCK) {
            return Ok(request.reply(
                rustix::fs::open(own_name(&file), flags, Mode::empty())?,
                mode,
            ));
        }
        self.on_worker(request.caller, request.id, move || {
            // The other end must see this one close when the caller closes it, so no copy may
            // linger here.
            Ok(Reply::File {
                file: rustix::fs::open(own_name(&file), flags, Mode::empty())?,
                close_on_exec,
                may_be_run: true,
            })
        })
    }

    /// `/dev/stdout`, `/dev/fd/63` and the like.
    fn reopen(&self, request: Request<'_>, held: OpenFile) -> Result<Reply> {
        let is_anonymous = held.is_anonymous();
        let wanted = match (request.reads(), request.writes()) {
            (true, true) => OFlags::RDWR,
            (false, true) => OFlags::WRONLY,
            (_, false) => OFlags::RDONLY,
        };
        if !is_anonymous && !held.is_open_for(wanted) {
            return self.open_name(request, held.target.as_ref().ok_or(Errno::ACCESS)?, None);
        }
        // A pipe with no name never waits for its other end.
        let kind = if is_anonymous {
            FileType::Unknown
        } else {
            kind_of(&held.status)
        };
        if let Some(target) = held
            .target
            .as_ref()
            .filter(|_| kind == FileType::RegularFile && held.flags.contains(OFlags::APPEND))
        {
            self.journal_rewrite_of(target.real(), request.flags);
        }
        self.open_held(request, held.file, kind, held.status.st_mode)
    }

    fn open_device(&self, request: Request<'_>, target: &Target) -> Result<Reply> {
        let real = target.real();
        let is_terminal = TERMINAL_DEVICES
            .iter()
            .any(|device| real.starts_with(device));
        if is_terminal && self.is_in_place() {
            return Ok(request.reply(self.open_terminal(target, request.flags)?, 0));
        }
        // Landlock lets a caller open these for writing, and nothing else. Terminals then attach as
        // they should.
        if request.flags & OFlags::ACCMODE != OFlags::RDONLY
            && request.flags & OFlags::ACCMODE != OFlags::ACCMODE
            && (is_terminal || PLAIN_DEVICES.map(Path::new).contains(&real))
        {
            return Ok(Reply::Proceed);
        }
        let own = if real == Path::new("/dev/tty") {
            self.terminal_of(request.caller)?
        } else {
            None
        };
        Ok(request.reply(
            open_real(own.as_deref().unwrap_or(real), request.flags, request.mode)?,
            0,
        ))
    }

    /// The kernel opens a program by itself, so the gate can refuse but not perform this.
    pub(super) fn run(&self, caller: &Caller, program: Object) -> Result<Reply> {
        let program = self.hold(caller, program, Access::Read);
        // Init becomes non-dumpable only now. The first child shares that setting until its `exec`,
        // and could not have been read.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        match program {
            Ok(OpenFile {
                target: Some(target),
                ..
            }) => self.permit(Access::Read, &target).map(|()| Reply::Proceed),
            Ok(held) if held.is_anonymous() || held.is_open_for(OFlags::RDONLY) => {
                Ok(Reply::Proceed)
            }
            Ok(_) => Err(Errno::ACCESS),
            // `/proc/self/exe` still runs a program that has been deleted.
            Err(Errno::NOENT) => Ok(Reply::Proceed),
            Err(errno) => Err(errno),
        }
    }
}
