//! Programs of which `PATH` holds only a link to their install folder.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::built_in::RUNTIME_BASE;
use super::collector::Collector;
use crate::access::Rights;
use crate::origin::{Origin, Source};

/// In a folder with more links than this, only those that the command names are followed.
const MAX_LINKS: usize = 64;

/// A file or folder with one of these as a word of its name is taken for a secret.
const SECRET_WORDS: &[&str] = &[
    "auth",
    "oauth",
    "credential",
    "credentials",
    "creds",
    "token",
    "tokens",
    "secret",
    "secrets",
    "password",
    "passwords",
    "key",
    "keys",
    "netrc",
    "npmrc",
    "rsa",
    "ed25519",
];

fn is_secret(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let is_code = [".js", ".mjs", ".cjs", ".py", ".rb", ".so", ".jar"]
        .iter()
        .any(|ending| name.ends_with(ending));
    let mut words = name.split(|each: char| !each.is_alphanumeric());
    name.starts_with(".env") || (!is_code && words.any(|word| SECRET_WORDS.contains(&word)))
}

fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|about| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&about) & 0o111 == 0 {
            return false;
        }
        about.is_file()
    })
}

/// The links in a folder of `PATH`, or none if there are too many to follow at each launch.
fn links_in(folder: &Path) -> Vec<PathBuf> {
    // The system's own folders are large, and their links seldom lead out.
    if !folder.starts_with("/usr/local") && RUNTIME_BASE.iter().any(|base| folder.starts_with(base))
    {
        return Vec::new();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links: Vec<PathBuf> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
        .take(MAX_LINKS + 1)
        .collect();
    if links.len() > MAX_LINKS {
        Vec::new()
    } else {
        links
    }
}

impl Collector<'_> {
    /// `named`: the programs that the command plainly starts.
    pub(super) fn grant_linked_programs(&mut self, search_path: &[PathBuf], named: &[&str]) {
        let origin = Origin::automatic(Source::DevTools, "PATH");
        let mut links = Vec::new();
        for folder in search_path.iter().filter(|folder| folder.is_absolute()) {
            if !self.untrusted.iter().any(|own| folder.starts_with(own)) {
                links.extend(links_in(folder));
            }
            let programs = named.iter().map(|name| folder.join(name));
            links.extend(programs.filter(|path| path.is_symlink()));
        }
        links.sort_unstable();
        links.dedup();
        for link in links {
            self.grant_linked_program(&link, &origin);
        }
    }

    fn grant_linked_program(&mut self, link: &Path, origin: &Arc<Origin>) {
        let Some((resolution, true)) = self.look_up(link) else {
            return;
        };
        let real = &resolution.real;
        let Some(folder) = real.parent() else {
            return;
        };
        // Most links stay in their own folder, or lead into the `lib` beside it.
        let is_shown = RUNTIME_BASE.iter().any(|base| real.starts_with(base))
            || self
                .entries
                .iter()
                .any(|entry| entry.role.is_grant() && real.starts_with(&entry.root));
        if is_shown && resolution.links.len() == 1 {
            return;
        }
        if !is_program(real) || self.grant_tool(Rights::READ, link, origin).is_none() {
            return;
        }
        let install = match folder.parent() {
            Some(prefix) if folder.ends_with("bin") => prefix,
            _ => folder,
        };
        if !self.is_install_folder(install, link, real) {
            return self.grant_beside_bin(folder, origin);
        }
        if self.grant_tool(Rights::READ, install, origin).is_some() {
            self.close_secrets_in(install, 2);
            for entry in fs::read_dir(install).into_iter().flatten().flatten() {
                if is_secret(&entry.file_name()) && !real.starts_with(entry.path()) {
                    self.close_credential(entry.path());
                }
            }
        }
    }

    /// Whether a folder is one program's installation, and not a place where the person or the
    /// program keeps other things. Installers name it for the program or for its version.
    fn is_install_folder(&self, folder: &Path, link: &Path, program: &Path) -> bool {
        let context = self.context;
        let is_dotfolder = folder.parent() == Some(&context.home)
            && folder
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let holds_settings = [
            ("XDG_CONFIG_HOME", ".config"),
            ("XDG_STATE_HOME", ".local/state"),
        ]
        .iter()
        .any(|(variable, usual)| folder.starts_with(context.relocatable(variable, usual)));
        // `~/.local/share/tool` itself is where a program keeps its data, logins included.
        let data = context.relocatable("XDG_DATA_HOME", ".local/share");
        let holds_data = folder.parent() == Some(&data);
        let is_in_checkout = folder
            .ancestors()
            .take_while(|each| !context.home.starts_with(each))
            .any(|each| each.join(".git").exists());
        if is_dotfolder || holds_settings || holds_data || is_in_checkout {
            return false;
        }
        // A person's own script often lies in a folder of its name, beside what it works on.
        let is_laid_out = program.parent() != Some(folder)
            || folder.starts_with(&data)
            || folder.starts_with("/opt");
        let names =
            [link, program].map(|path| path.file_stem().unwrap_or_default().to_string_lossy());
        let own = folder.strip_prefix(&context.home).unwrap_or(folder);
        own.iter().rev().take(2).any(|step| {
            let step = step.to_string_lossy();
            let has_version = step
                .as_bytes()
                .windows(3)
                .any(|run| run[0].is_ascii_digit() && run[1] == b'.' && run[2].is_ascii_digit());
            let is_named = names.iter().any(|name| {
                step.strip_prefix(&**name)
                    .is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
            });
            has_version || (is_named && is_laid_out)
        })
    }
}
