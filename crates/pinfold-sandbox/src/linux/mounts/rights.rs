//! Takes rights away: capabilities, and with Landlock whatever the layout does not show.
//!
//! Where there is a gate, the command gets no Landlock right to change any file. It writes through
//! descriptors that the gate opens for it, so a call that the gate does not know fails closed.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope, make_bitflags,
};
use rustix::fs::{Mode, OFlags};
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

use crate::layout::{Content, Layout, PLAIN_DEVICES, TERMINAL_DEVICES, Zone};
use crate::linux::sys::landlock_version;
use crate::linux::sys::procfs::own_name;
use crate::outcome::{Context, SandboxError};

/// The newest version of Landlock whose rights are used.
const NEWEST: ABI = ABI::V9;
const READING: BitFlags<AccessFs> = make_bitflags!(AccessFs::{Execute | ReadFile | ReadDir});
const CHANGING: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    WriteFile | RemoveDir | RemoveFile | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym | Refer | Truncate
});

/// Whether Landlock keeps signals inside.
pub(crate) fn holds_signals() -> bool {
    landlock_version() >= 6
}

/// Whether Landlock holds Unix sockets by path.
pub(crate) fn holds_sockets() -> bool {
    landlock_version() >= 9
}

/// No program that this thread starts gets any capability, even as root.
pub(crate) fn withhold_capabilities() -> Result<(), SandboxError> {
    let no_root = CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED;
    rustix::thread::set_capabilities_secure_bits(no_root)
        .or_cannot("take root's privileges away")?;
    for bit in 0..u64::BITS {
        match rustix::thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(
            1 << bit,
        )) {
            Err(rustix::io::Errno::INVAL) => break,
            dropped => dropped.or_cannot("empty the capability bounding set")?,
        }
    }
    Ok(())
}

/// Leaves this thread one capability, with which the gate reads any caller, and which keeps callers
/// from tracing init.
pub(crate) fn keep_only_tracing() -> Result<(), SandboxError> {
    keep_only(CapabilitySet::SYS_PTRACE)
}

/// Under Landlock, no program regains what is dropped here.
pub(crate) fn keep_only(kept: CapabilitySet) -> Result<(), SandboxError> {
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, sets).or_cannot("drop capabilities")
}

/// What Landlock allows, by path. With namespaces, reading comes with the mounts.
fn rules(
    layout: &Layout,
    sockets: impl Iterator<Item = PathBuf>,
) -> Vec<(PathBuf, BitFlags<AccessFs>)> {
    let mut rules = Vec::new();
    if layout.features.has_namespaces {
        let devices = PLAIN_DEVICES.iter().chain(&TERMINAL_DEVICES[..1]);
        rules.extend(devices.map(|device| (device.into(), AccessFs::WriteFile.into())));
    }
    for Zone { path, content, .. } in &layout.zones {
        if !layout.features.has_gate
            && matches!(content, Content::Private | Content::Host { writable: true })
        {
            rules.push((path.clone(), CHANGING));
        }
        match content {
            Content::Skeleton | Content::Mask => {}
            _ if !layout.host_trees.is_empty() => rules.push((path.clone(), READING)),
            _ if layout.features.has_namespaces => {}
            Content::Devices if !TERMINAL_DEVICES.map(Path::new).contains(&path.as_path()) => {
                rules.push((path.clone(), AccessFs::ReadFile | AccessFs::WriteFile));
            }
            Content::Host { .. } | Content::Private | Content::Processes => {
                read_around_masks(layout, path, &mut rules)
            }
            Content::Devices => {}
        }
    }
    if !layout.features.has_gate {
        rules.extend(sockets.map(|socket| (socket, AccessFs::ResolveUnix.into())));
    }
    rules
}

/// Landlock cannot take a part out of a folder, so a folder that holds a mask is given entry by
/// entry.
fn read_around_masks(layout: &Layout, path: &Path, rules: &mut Vec<(PathBuf, BitFlags<AccessFs>)>) {
    let masks = layout
        .zones
        .iter()
        .filter(|zone| zone.content == Content::Mask && !layout.gates_reads);
    match masks
        .filter(|mask| pinfold_policy::is_within(&mask.path, path))
        .map(|mask| mask.path == path)
        .max()
    {
        None => rules.push((path.into(), READING)),
        Some(true) => {}
        Some(false) => {
            rules.push((path.into(), AccessFs::ReadDir.into()));
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            for entry in
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            {
                read_around_masks(layout, &entry.path(), rules);
            }
        }
    }
}

/// Inside another sandbox there is no `openat2`, so the name is checked afterwards.
fn locate(real: &Path) -> Option<OwnedFd> {
    match super::locate(real) {
        Err(rustix::io::Errno::NOSYS) => {
            let place =
                rustix::fs::open(real, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
            (fs::read_link(own_name(&place)).ok()? == real).then_some(place)
        }
        place => place.ok(),
    }
}

/// What the command may use besides the layout's zones.
pub(crate) struct Extras<'a> {
    pub(crate) mounts: Vec<OwnedFd>,
    /// Inherited files that are open for reading.
    pub(crate) readable: Vec<OwnedFd>,
    /// Inherited files that are open for writing. A gate reopens these itself.
    pub(crate) writable: Vec<OwnedFd>,
    pub(crate) sockets: &'a mut dyn Iterator<Item = PathBuf>,
    /// It may signal processes that it has not started.
    pub(crate) has_neighbours: bool,
}

/// Restricts this thread and what it starts.
pub(crate) fn restrict(layout: &Layout, extras: Extras<'_>) -> Result<(), SandboxError> {
    let version = landlock_version();
    if version == 0 {
        let fix =
            "Add `landlock` to the kernel's `lsm=` boot option; it needs Linux 5.13 or later.";
        return Err(SandboxError::new("this kernel has no Landlock").with_fix(fix));
    }
    let handled = AccessFs::from_all(NEWEST) & !AccessFs::IoctlDev;
    let by_path = rules(layout, extras.sockets).into_iter();
    let writable = if layout.features.has_gate {
        Vec::new()
    } else {
        extras.writable
    }
    .into_iter();
    let mut rules = (extras.mounts.into_iter().map(|folder| (folder, READING)))
        .chain(
            extras
                .readable
                .into_iter()
                .map(|file| (file, AccessFs::ReadFile | AccessFs::Execute)),
        )
        .chain(writable.map(|file| (file, AccessFs::WriteFile | AccessFs::Truncate)))
        .chain(by_path.filter_map(|(path, rights)| Some((locate(&path)?, rights))));
    let scope = if extras.has_neighbours {
        Scope::AbstractUnixSocket.into()
    } else {
        Scope::from_all(NEWEST)
    };
    let ruleset = Ruleset::default()
        .handle_access(handled)
        .and_then(|ruleset| ruleset.scope(scope)?.create());
    let report = ruleset
        .and_then(|ruleset| {
            rules.try_fold(ruleset, |ruleset, (place, rights)| {
                ruleset.add_rule(PathBeneath::new(place.as_fd(), rights))
            })
        })
        .and_then(|ruleset| ruleset.restrict_self())
        .or_cannot("apply Landlock")?;
    require_enforced(
        &report.ruleset,
        report.landlock,
        report.no_new_privs,
        version,
    )
}

/// Landlock's library does its best and succeeds, even if that was nothing. The filter and the list
/// of gaps make up for what the kernel's `version` lacks, so anything less than that version would
/// be a hole that nobody knows of.
///
/// "Partially enforced" alone says nothing: the library also reports it when a folder's rights are
/// given to a file.
fn require_enforced(
    ruleset: &RulesetStatus,
    landlock: LandlockStatus,
    no_new_privileges: bool,
    version: i64,
) -> Result<(), SandboxError> {
    let (applied, expected) = (ABI::from(landlock) as i64, version.min(NEWEST as i64));
    if *ruleset == RulesetStatus::NotEnforced {
        return Err(SandboxError::new(
            "Landlock reports that it enforces none of the rules",
        ));
    }
    if applied < expected {
        return Err(SandboxError::new(format!(
            "Landlock applied the rules of its version {applied}, not {expected}"
        )));
    }
    if !no_new_privileges {
        return Err(SandboxError::new(
            "Landlock reports that a program could still gain privileges",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(
        ruleset: RulesetStatus,
        applied: ABI,
        no_new_privileges: bool,
        version: i64,
    ) -> Option<String> {
        let landlock = LandlockStatus::Available {
            effective_abi: applied,
            kernel_abi: None,
        };
        require_enforced(&ruleset, landlock, no_new_privileges, version)
            .err()
            .map(|error| error.cause)
    }

    #[test]
    fn nothing_runs_unless_landlock_enforces_all_that_the_kernel_has() {
        use RulesetStatus::*;
        assert_eq!(refusal(FullyEnforced, NEWEST, true, 99), None);
        assert_eq!(refusal(PartiallyEnforced, ABI::V2, true, 2), None);
        assert!(
            refusal(NotEnforced, NEWEST, true, 9)
                .unwrap()
                .contains("none of the rules")
        );
        assert!(
            refusal(PartiallyEnforced, ABI::V5, true, 6)
                .unwrap()
                .contains("version 5, not 6")
        );
        assert!(
            refusal(FullyEnforced, NEWEST, false, 9)
                .unwrap()
                .contains("gain privileges")
        );
    }
}
