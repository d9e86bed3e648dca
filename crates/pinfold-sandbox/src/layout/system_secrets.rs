//! Masks the secrets in the runtime base. They belong to root, and a confined root is still their
//! owner.

use std::fs;
use std::path::Path;

use pinfold_policy::{Reach, is_within};

use super::{Content, Layout, Zone, is_real};

const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/security/opasswd",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/kubernetes",
];

impl Layout {
    pub(super) fn mask_system_secrets(&mut self, reaches: &[Reach<'_>]) {
        for path in SYSTEM_SECRETS.iter().map(Path::new) {
            let Ok(found) = fs::File::open(path).and_then(|file| file.metadata()) else {
                continue;
            };
            let is_granted = reaches.iter().any(|reach| is_within(reach.root, path));
            if !is_granted
                && is_real(path)
                && matches!(self.zone_of(path).content, Content::Host { .. })
            {
                self.add(Zone {
                    path: path.into(),
                    content: Content::Mask,
                    is_folder: found.is_dir(),
                });
            }
        }
    }
}
