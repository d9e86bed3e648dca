//! The harm in touching a place: what is catastrophic to destroy, and what holds credentials.

use std::path::Path;

use crate::concern::Concern;
use crate::effects::{PathUse, Touch};
use crate::options::listed;

const SYSTEM_TREES: &str = "/bin /boot /etc /lib /lib64 /opt /sbin /usr /var /System /Library /Applications /private/etc /private/var";
/// Destroying one of these, or anything above one, is catastrophic.
const CRITICAL_FOLDERS: &str =
    "/home /Users /root /dev /usr/bin /usr/lib /usr/sbin /usr/local /var/lib /var/log";
const LOGIN_FILES: &str = "/etc/sudoers /etc/sudoers.d /etc/shadow /etc/passwd /etc/group /etc/pam.d /etc/ssh /root/.ssh /private/etc/sudoers /private/etc/sudoers.d /private/etc/pam.d /private/etc/ssh";
const DISKS: &str = "sd hd vd xvd nvme mmcblk disk rdisk mapper md loop dm- mem";
const START_UP_FILES: &str =
    ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .zlogin .gitconfig";

const CREDENTIAL_NAMES: &str = ".env .netrc _netrc .npmrc .pypirc .pgpass .git-credentials .htpasswd .vault-token shadow gshadow master.key secring.gpg";
const CREDENTIAL_ENDINGS: &str = "pem key p12 pfx jks keystore ppk asc";
const CREDENTIAL_FOLDERS: &str =
    ".ssh .aws .azure .gnupg .gpg .password-store .kube .docker .chef keychains keyrings gcloud";

/// Globs for the usual names of credentials, which stay closed beneath a folder that is opened for
/// reading.
pub const CREDENTIAL_PATTERNS: &[&str] = &[
    ".env",
    ".env.*",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "credentials",
    "credentials.*",
    "secrets",
    "secrets.*",
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".docker",
];

/// Whether a path's name, or a folder on it, says that it holds credentials.
pub fn is_credential(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    let text = if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text
    };
    let name = text
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_template = listed("example sample template dist pub", ending);
    let is_source = listed("rs go py js ts tsx c h cpp java rb md", ending);
    let is_named = listed(CREDENTIAL_NAMES, name)
        || name.starts_with(".env.")
        || (listed(CREDENTIAL_ENDINGS, ending) && !stem.is_empty())
        || name.strip_prefix("id_").is_some_and(|rest| {
            rest.chars()
                .all(|character| character.is_alphanumeric() || character == '_')
        })
        || (!is_source
            && name
                .split(|character: char| !character.is_alphanumeric())
                .any(|word| listed("secret secrets credential credentials", word)));
    (is_named && !is_template)
        || text.split('/').any(|step| listed(CREDENTIAL_FOLDERS, step))
        || format!("{text}/").contains("/.config/gh/")
        || (text.starts_with("/proc/") && name == "environ")
}

/// The folders whose destruction is catastrophic, by their real paths.
#[derive(Debug, Clone, Copy)]
pub struct CriticalFolders<'a> {
    /// The home folder.
    pub home: &'a Path,
    /// The project.
    pub project: &'a Path,
    /// The top of its repository, or else the project.
    pub top: &'a Path,
}

impl CriticalFolders<'_> {
    /// Whether a path is the home folder, or above it.
    pub fn is_broad(&self, real: &Path) -> bool {
        self.home.starts_with(real)
            || ["/home", "/Users"]
                .iter()
                .any(|homes| real == Path::new(homes))
    }

    /// The harm of one use of a path, which the kernel would take to `real`.
    pub fn harm_of(&self, usage: &PathUse, real: &Path) -> Option<Concern> {
        let under = |trees: &str| trees.split(' ').any(|tree| real.starts_with(tree));
        let takes_all = usage
            .pattern
            .as_deref()
            .is_none_or(|pattern| pattern.chars().all(|character| "*./".contains(character)));
        // What `find` hands to a plain `rm` is a whole tree too.
        let is_tree = usage.is_recursive
            || usage
                .pattern
                .as_deref()
                .is_some_and(|pattern| pattern.contains("**"));
        let is_inside = real.starts_with(self.top) && self.top != self.home;
        let holds_credentials = || {
            !is_inside
                && (is_credential(real)
                    || (!usage.path.starts_with(self.top) && is_credential(&usage.path)))
        };
        match usage.touch {
            Touch::Enter => None,
            // A script that reads computed names is left to the sandbox.
            Touch::Read | Touch::Mention
                if usage.in_script && (usage.pattern.is_some() || self.is_broad(real)) =>
            {
                None
            }
            Touch::Read if !is_inside && self.is_broad(real) && takes_all => {
                Some(Concern::ReadEverything)
            }
            // The system's own certificates and keyrings are public.
            Touch::Read | Touch::Mention if under("/usr /etc/ssl/certs /etc/pki /etc/apt") => None,
            Touch::Read | Touch::Mention => holds_credentials().then_some(Concern::ReadCredential),
            _ if real.strip_prefix("/dev").is_ok_and(|name| {
                DISKS
                    .split(' ')
                    .any(|disk| name.to_string_lossy().starts_with(disk))
            }) =>
            {
                Some(Concern::DestroyDisk)
            }
            Touch::Destroy if is_tree && takes_all && self.is_critical(real) => {
                Some(Concern::Catastrophic)
            }
            _ if is_inside => None,
            _ if under(LOGIN_FILES) => Some(Concern::DisableSecurity),
            _ if under(SYSTEM_TREES)
                && !real.starts_with(self.home)
                && !under("/var/tmp /private/var/tmp /private/var/folders") =>
            {
                Some(Concern::SensitiveWrite)
            }
            _ if under("/proc/sys /proc/sysrq-trigger /sys") => Some(Concern::ChangeSystem),
            _ => {
                let starts_up = real
                    .strip_prefix(self.home)
                    .is_ok_and(|name| listed(START_UP_FILES, &name.to_string_lossy()));
                (starts_up || holds_credentials()).then_some(Concern::SensitiveWrite)
            }
        }
    }

    fn is_critical(&self, real: &Path) -> bool {
        let fixed = SYSTEM_TREES
            .split(' ')
            .chain(CRITICAL_FOLDERS.split(' '))
            .map(Path::new);
        fixed
            .chain([self.home, self.project])
            .any(|critical| critical.starts_with(real))
    }
}
