//! What the sandbox cannot enforce, for each feature that the host lacks.

use crate::layout::HostFeatures;
use crate::linux::mounts::rights::{holds_signals, holds_sockets};
use crate::outcome::Gap;

pub(super) const CLIENT_NAMES: Gap = Gap {
    id: "client-names",
    text: "The client's own process can see the names, sizes and times of files outside the grants.",
};

pub(crate) fn not_held(
    HostFeatures {
        has_namespaces,
        has_gate,
        is_nested,
    }: HostFeatures,
) -> Vec<Gap> {
    let has_landlock_alone = !has_namespaces && !has_gate;
    let gaps = [
        (
            !has_namespaces,
            "names",
            "Files outside the grants cannot be read, but their names, sizes, times and attributes can.",
        ),
        (
            !has_namespaces,
            "process-list",
            "The host's processes and their command lines can be listed.",
        ),
        (
            !has_namespaces && has_gate,
            "loopback",
            "A port opened inside is open to every program on this machine.",
        ),
        (
            !has_gate,
            "blocks",
            "Refusals are not witnessed, so none is reported or offered a retry.",
        ),
        (
            !has_gate,
            "patterns",
            "A grant by pattern, or of a name that does not exist, is left out.",
        ),
        (
            !has_gate,
            "network",
            "No connection leaves the sandbox, not even to an allowed host.",
        ),
        (
            !has_gate && (has_namespaces || is_nested),
            "new-names",
            "A denied or protected path is held only if it exists at the start, and until the host replaces it.",
        ),
        (
            !has_gate && has_namespaces && !holds_sockets(),
            "host-sockets",
            "The host's Unix sockets in granted folders can be reached.",
        ),
        (
            has_landlock_alone && !is_nested,
            "protected-paths",
            "In a writable folder, git's hooks and settings, other protected paths and Pinfold's own files can be changed.",
        ),
        (
            has_landlock_alone && !is_nested,
            "metadata",
            "The mode, times and attributes of any of your files can be changed.",
        ),
        (
            has_landlock_alone && !holds_signals(),
            "signals",
            "Any of your processes can be signalled, also those that hold and end this sandbox.",
        ),
    ];
    gaps.into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, id, text)| Gap { id, text })
        .collect()
}
