//! The fixed places of each operating system, by their real paths.

use crate::platform::Platform;

pub(crate) struct Places {
    pub(crate) runtime_base: &'static [&'static str],
    pub(crate) scratch: &'static str,
    /// Where only an administrator can write.
    pub(crate) managed: &'static str,
    /// In the home folder, beyond those of every system.
    pub(crate) credentials: &'static [&'static str],
    /// In the home folder, beyond those of every system.
    pub(crate) start_up_files: &'static [&'static str],
    /// In the home folder: where tools keep their caches, unless they keep to `~/.cache`
    /// everywhere.
    pub(crate) caches: Option<&'static str>,
}

const LINUX: Places = Places {
    runtime_base: &[
        "/usr",
        "/etc",
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/libx32",
        "/nix/store",
        "/gnu/store",
        "/run/current-system",
        "/sys/devices/system",
        "/sys/fs/cgroup",
    ],
    scratch: "/tmp",
    managed: "/etc/pinfold/managed.d",
    credentials: &[],
    start_up_files: &[],
    caches: None,
};

const MACOS: Places = Places {
    // Not all of `/System`, which holds the users' volume too, nor Homebrew's `var`, which holds
    // databases.
    runtime_base: &[
        "/usr",
        "/bin",
        "/sbin",
        "/private/etc",
        "/private/var/select",
        "/private/var/db/dyld",
        "/private/var/db/timezone",
        "/System/Library",
        "/System/Cryptexes",
        "/System/iOSSupport",
        "/System/Volumes/Preboot/Cryptexes",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Library/Preferences/com.apple.dt.Xcode.plist",
        "/Applications",
        "/opt/homebrew/Cellar",
        "/opt/homebrew/Frameworks",
        "/opt/homebrew/bin",
        "/opt/homebrew/etc",
        "/opt/homebrew/include",
        "/opt/homebrew/lib",
        "/opt/homebrew/opt",
        "/opt/homebrew/share",
        "/nix/store",
    ],
    // It stands for `$TMPDIR` when a line is judged. The folder itself gets a random name.
    scratch: "/private/tmp/pinfold-scratch",
    credentials: &[
        "Library/Keychains",
        "Library/Cookies",
        "Library/Application Support/Google/Chrome",
        "Library/Application Support/Firefox",
    ],
    start_up_files: &["Library/LaunchAgents"],
    caches: Some("Library/Caches"),
    ..LINUX
};

const WINDOWS: Places = Places {
    runtime_base: &[],
    // Not `ProgramData`, in which any user can make a folder.
    managed: r"C:\Program Files\Pinfold\managed.d",
    credentials: &[
        "_netrc",
        "AppData/Roaming/GitHub CLI",
        "AppData/Roaming/gcloud",
        "AppData/Roaming/Microsoft/Credentials",
        "AppData/Roaming/Microsoft/Protect",
        "AppData/Local/Microsoft/Credentials",
        "AppData/Local/Google/Chrome/User Data",
    ],
    start_up_files: &[
        "Documents/PowerShell",
        "Documents/WindowsPowerShell",
        "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup",
    ],
    ..LINUX
};

impl Platform {
    pub(crate) const fn places(self) -> &'static Places {
        match self {
            Self::Linux => &LINUX,
            Self::MacOs => &MACOS,
            Self::Windows => &WINDOWS,
        }
    }
}
