//! Builds the sandbox's root from a layout, and moves into it.

pub(super) mod rights;

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, mkdirat, mknodat, openat2, symlinkat};
use rustix::io::{Errno, Result as SysResult};
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::marks::Marks;
use super::sys::{network_of, raise_loopback, set_mount_attributes, unshare_network};
use crate::layout::{Content, Layout, PLAIN_DEVICES, PRIVATE, Zone};
use crate::outcome::{Context, SandboxError};

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
pub(super) const CLONE: OpenTreeFlags =
    OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC);
/// What masks are mounted from: a file and a folder that nobody may use.
const MASKS: [&str; 2] = ["dev/.denied-file", "dev/.denied"];

/// The new root while it is being built. It is the working directory, and the host's tree is still
/// `/`.
struct Root<'a> {
    mount: OwnedFd,
    layout: &'a Layout,
    made: HashSet<PathBuf>,
}

/// Makes an empty root, and works in it.
fn begin_root() -> Result<OwnedFd, SandboxError> {
    mount::mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )
    .or_cannot("make the mounts private")?;
    let skeleton = new_file_system(
        "tmpfs",
        &[("mode", "755")],
        MountAttrFlags::MOUNT_ATTR_NODEV,
    )
    .or_cannot("mount a tmpfs")?;
    // Mounting over `/` hides nothing yet, since this process's root still refers to the old mount.
    mount_on(&skeleton, "/".as_ref()).or_cannot("attach the new root")?;
    rustix::process::fchdir(&skeleton).or_cannot("enter the new root")?;
    Ok(skeleton)
}

fn leave_old_root() -> Result<(), SandboxError> {
    rustix::process::pivot_root(".", ".")
        .and_then(|()| mount::unmount(".", UnmountFlags::DETACH))
        .or_cannot("leave the host's root")
}

fn mount_on(new: &OwnedFd, path: &Path) -> SysResult<()> {
    mount::move_mount(new, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
}

/// As `mount_on`, where somebody else could put a link.
fn mount_on_real(new: &OwnedFd, path: &Path) -> SysResult<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(new, "", locate(path)?, "", flags)
}

fn new_processes() -> SysResult<OwnedFd> {
    new_file_system(
        "proc",
        &[],
        MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOEXEC,
    )
}

/// Moves into a root that has only `/proc`, and these folders for anyone's use. The host's folder
/// `tmp` is mounted on the one of that name.
pub(super) fn build_bare(folders: &[&str], tmp: &Path) -> Result<(), SandboxError> {
    rustix::process::umask(Mode::empty());
    let root = begin_root()?;
    let mut folders = folders.iter().chain(&["proc"]);
    folders
        .try_for_each(|name| mkdirat(&root, *name, Mode::from(0o1777)))
        .or_cannot("make the session's folders")?;
    copy_of(tmp, MOUNT_ATTR_NODEV)
        .and_then(|new| mount_on(&new, "tmp".as_ref()))
        .or_cannot("mount /tmp")?;
    new_processes()
        .and_then(|new| mount_on(&new, "proc".as_ref()))
        .or_cannot("mount /proc")?;
    leave_old_root()
}

/// Replaces a private folder with one on disk, or a session's. Whatever the layout shows in it is
/// mounted again on top, so that other commands see only its top-level name.
fn share(private: &Path, shared: &OwnedFd, marks: Option<&Marks>) -> std::io::Result<()> {
    let mut shown = Vec::new();
    for entry in std::fs::read_dir(inside(private))? {
        let path = private.join(entry?.file_name());
        let content = match std::fs::read_link(inside(&path)) {
            Ok(target) => Err(target),
            Err(_) => Ok(mount::open_tree(
                CWD,
                inside(&path),
                CLONE | OpenTreeFlags::AT_RECURSIVE,
            )?),
        };
        shown.push((inside(&path).is_dir(), path, content));
    }
    mount_on(shared, inside(private))?;
    for (is_folder, path, content) in shown {
        if let Some(marks) = marks {
            marks.pin(&path)?;
        }
        // An earlier command may have made it.
        let _ = match &content {
            Err(target) => symlinkat(target, CWD, inside(&path)),
            Ok(_) if is_folder => mkdirat(CWD, inside(&path), Mode::from(0o755)),
            Ok(_) => mknodat(CWD, inside(&path), FileType::RegularFile, Mode::empty(), 0),
        };
        if let Ok(tree) = content {
            mount_on_real(&tree, inside(&path))?;
        }
    }
    Ok(())
}

/// Builds the root and moves into it. The `folders` exist even if nothing is granted there.
/// `own_tmp` is asked for as late as can be, and `customize` runs before the root becomes read-only.
/// Returns the mounts that may be read.
pub(super) fn build<'a>(
    layout: &Layout,
    folders: &[&Path],
    session: Option<(&[OwnedFd], &Marks)>,
    own_tmp: impl FnOnce() -> Option<&'a Path>,
    customize: impl FnOnce() -> Result<(), SandboxError>,
) -> Result<Vec<OwnedFd>, SandboxError> {
    let umask = rustix::process::umask(Mode::empty());
    let skeleton = begin_root()?;
    let mut root = Root {
        mount: skeleton,
        layout,
        made: HashSet::from(["/".into()]),
    };

    let mut mounts = Vec::new();
    // Zones are in order of length, and each tree takes its place among them.
    let mut trees = layout.host_trees.clone();
    for zone in &layout.zones {
        for tree in trees.extract_if(.., |tree| {
            tree.as_os_str().len() <= zone.path.as_os_str().len()
        }) {
            root.add_tree(&tree)
                .or_cannot(format_args!("mount {}", tree.display()))?;
        }
        mounts.extend(
            root.add(zone)
                .or_cannot(format_args!("mount {}", zone.path.display()))?,
        );
    }
    for (link, target) in &layout.links {
        root.link(link, target)
            .or_cannot(format_args!("link {}", link.display()))?;
    }
    for (file, text) in layout.files.iter() {
        root.write(file, text)
            .or_cannot(format_args!("create {}", file.display()))?;
    }
    for folder in folders {
        root.make(folder, true)
            .or_cannot(format_args!("create {}", folder.display()))?;
    }
    if let Some((scratch_mounts, marks)) = session {
        for (private, shared) in PRIVATE.map(Path::new).into_iter().zip(scratch_mounts) {
            if layout.zone_of(private).content == Content::Private {
                share(private, shared, Some(marks))
                    .or_cannot(format_args!("share {}", private.display()))?;
            }
        }
    }
    if let Some(folder) = own_tmp()
        && layout.zone_of(&layout.scratch).content == Content::Private
    {
        let new = copy_of(folder, MOUNT_ATTR_NODEV).or_cannot("mount /tmp")?;
        share(&layout.scratch, &new, None).or_cannot("mount /tmp")?;
    }
    customize()?;
    set_mount_attributes(root.mount.as_fd(), MOUNT_ATTR_RDONLY, false)
        .or_cannot("make the root read-only")?;
    leave_old_root()?;
    rustix::process::umask(umask);

    mounts.push(root.mount);
    // Landlock would let all that is beneath these be read.
    if !layout.host_trees.is_empty() {
        mounts.clear();
    }
    Ok(mounts)
}

/// Gives the calling thread a network of its own, with nothing but loopback. Returns it for other
/// threads to join, and the name server's socket.
pub(super) fn new_network() -> Result<(OwnedFd, UdpSocket), SandboxError> {
    unshare_network().or_cannot("create a network namespace")?;
    let socket = rustix::net::socket_with(
        AddressFamily::INET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    );
    let socket = socket
        .and_then(|socket| raise_loopback(socket.as_fd()).map(|()| socket))
        .or_cannot("bring up the loopback interface")?;
    let name_server = UdpSocket::from(socket);
    rustix::net::bind(&name_server, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53))
        .or_cannot("start the name server")?;
    Ok((
        network_of(name_server.as_fd()).or_cannot("open the network namespace")?,
        name_server,
    ))
}

fn new_file_system(
    kind: &str,
    options: &[(&str, &str)],
    attributes: MountAttrFlags,
) -> SysResult<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options
        .iter()
        .try_for_each(|(key, value)| mount::fsconfig_set_string(&context, *key, *value))?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        attributes | MountAttrFlags::MOUNT_ATTR_NOSUID,
    )
}

/// The policy judged real paths, so a link that has appeared on the way since then is an error.
pub(super) fn locate(path: &Path) -> SysResult<OwnedFd> {
    openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )
}

/// A new, unattached mount of what is at `path`, with the mounts beneath it.
fn copy_of(path: &Path, attributes: u64) -> SysResult<OwnedFd> {
    let copy = mount::open_tree(
        locate(path)?,
        "",
        CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH,
    )?;
    set_mount_attributes(copy.as_fd(), attributes | MOUNT_ATTR_NOSUID, true)?;
    Ok(copy)
}

fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

impl Root<'_> {
    /// Whether a name would be made in one of the sandbox's own folders. Nothing is ever made in
    /// the host's.
    fn owns(&self, path: &Path) -> bool {
        let own = |folder| {
            !self.layout.is_in_host_tree(folder)
                && matches!(
                    self.layout.zone_of(folder).content,
                    Content::Skeleton | Content::Private | Content::Devices
                )
        };
        path.parent().is_some_and(own)
    }

    /// Whether `path` is still to be created. If so, the folders above it are created now.
    fn reserve(&mut self, path: &Path) -> SysResult<bool> {
        if !self.owns(path) || !self.made.insert(path.to_owned()) {
            return Ok(false);
        }
        if let Some(parent) = path.parent() {
            self.make(parent, true)?;
        }
        Ok(true)
    }

    fn make(&mut self, path: &Path, is_folder: bool) -> SysResult<()> {
        if !self.reserve(path)? {
            return Ok(());
        }
        if is_folder {
            mkdirat(&self.mount, inside(path), Mode::from(0o755))
        } else {
            mknodat(
                &self.mount,
                inside(path),
                FileType::RegularFile,
                Mode::empty(),
                0,
            )
        }
    }

    fn link(&mut self, link: &Path, target: &Path) -> SysResult<()> {
        if self.reserve(link)? {
            symlinkat(target, &self.mount, inside(link))?;
        }
        Ok(())
    }

    fn write(&mut self, file: &Path, text: &str) -> std::io::Result<()> {
        if self.reserve(file)? {
            return std::fs::write(inside(file), text);
        }
        // A file in the runtime base is covered. One that the user has granted stays the host's.
        if file.starts_with("/etc")
            && self.layout.zone_of(file).content == (Content::Host { writable: false })
        {
            let own = Path::new("dev").join(format!(
                ".{}",
                file.file_name().unwrap_or_default().display()
            ));
            std::fs::write(&own, text)?;
            mount::mount_bind(&own, inside(file))?;
        }
        Ok(())
    }

    fn attach(&mut self, new: OwnedFd, path: &Path, is_folder: bool) -> SysResult<OwnedFd> {
        self.make(path, is_folder)?;
        if self.owns(path) {
            mount_on(&new, inside(path))
        } else {
            mount_on_real(&new, inside(path))
        }?;
        Ok(new)
    }

    fn add_tree(&mut self, path: &Path) -> SysResult<()> {
        match copy_of(path, MOUNT_ATTR_NODEV) {
            Err(Errno::NOENT | Errno::ACCESS) => Ok(()),
            copied => self.attach(copied?, path, true).map(drop),
        }
    }

    /// Returns the zone's mount if it is a folder of the host's.
    fn add(&mut self, zone: &Zone) -> SysResult<Option<OwnedFd>> {
        let path = zone.path.as_path();
        let new = match zone.content {
            // A mount of its own would keep an approved edit from it.
            Content::Host { writable }
                if !(writable && zone.is_folder) && self.layout.is_in_host_tree(path) =>
            {
                return Ok(None);
            }
            Content::Skeleton => return self.make(path, true).map(|()| None),
            Content::Devices => return self.add_devices().map(|()| None),
            Content::Processes => new_processes()?,
            Content::Mask => mount::open_tree(CWD, MASKS[usize::from(zone.is_folder)], CLONE)?,
            Content::Private => {
                self.make(path, true)?;
                rustix::fs::chmod(inside(path), Mode::from(0o1777))?;
                return mount::mount_bind(inside(path), inside(path)).map(|()| None);
            }
            Content::Host { writable } => {
                let devices = if path.starts_with("/dev") {
                    0
                } else {
                    MOUNT_ATTR_NODEV
                };
                match copy_of(path, devices | if writable { 0 } else { MOUNT_ATTR_RDONLY }) {
                    // Gone since the layout was made, or beneath a folder that only a capability
                    // opened.
                    Err(Errno::NOENT | Errno::ACCESS) => return Ok(None),
                    copied => copied?,
                }
            }
        };
        let attached = self.attach(new, path, zone.is_folder)?;
        Ok((zone.is_folder && matches!(zone.content, Content::Host { .. })).then_some(attached))
    }

    fn add_devices(&mut self) -> SysResult<()> {
        let terminals = new_file_system(
            "devpts",
            &[("ptmxmode", "666"), ("mode", "620")],
            MountAttrFlags::MOUNT_ATTR_NOEXEC,
        )?;
        self.attach(terminals, "/dev/pts".as_ref(), true)?;
        for device in PLAIN_DEVICES.map(Path::new) {
            self.make(device, false)?;
            match mount::mount_bind(device, inside(device)) {
                Err(Errno::NOENT) => {}
                bound => bound?,
            }
        }
        // The person's terminal needs a name here, for `ttyname`.
        let terminal =
            (0..3).filter_map(|number| std::fs::read_link(format!("/proc/self/fd/{number}")).ok());
        if let Some(copy) = terminal
            .filter(|name| name.starts_with("/dev/pts"))
            .find_map(|name| copy_of(&name, MOUNT_ATTR_RDONLY).ok())
        {
            self.attach(copy, "/dev/console".as_ref(), false)?;
        }
        DEVICE_LINKS
            .iter()
            .try_for_each(|(link, target)| self.link(link.as_ref(), target.as_ref()))?;
        if self
            .layout
            .zones
            .iter()
            .any(|zone| zone.content == Content::Mask)
        {
            mknodat(
                &self.mount,
                MASKS[0],
                FileType::RegularFile,
                Mode::empty(),
                0,
            )?;
            mkdirat(&self.mount, MASKS[1], Mode::empty())?;
        }
        Ok(())
    }
}
