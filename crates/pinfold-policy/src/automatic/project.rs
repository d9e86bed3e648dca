//! The grants of `filesystem.working_directory`: the project, its repository and git's own
//! configuration.

use super::collector::Collector;
use crate::access::Rights;
use crate::git::Config;
use crate::note::{Note, NoteId};
use crate::origin::{Origin, Source};

/// Settings of the user's git configuration that name something which git reads.
const PATH_SETTINGS: &[&str] = &[
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "init.templatedir",
    "gpg.ssh.allowedsignersfile",
];

impl Collector<'_> {
    pub(crate) fn grant_working_directory(&mut self) {
        let project = &self.context.project;
        let origin = |text| Origin::automatic(Source::WorkingDirectory, text);
        if !self.is_project_grantable() {
            let text = format!(
                "{} is not granted as the project, because it holds whole home folders. Work in a folder beneath it.",
                project.display()
            );
            self.notes.push(Note {
                id: NoteId::ProjectNotGranted,
                text,
                source: None,
            });
        } else {
            self.grant(Rights::BOTH, project.clone(), &origin("the project"));
        }
        if let Some(repository) = self.repository {
            if repository.top != *project {
                self.grant(
                    Rights::READ,
                    repository.top.clone(),
                    &origin("the project's repository"),
                );
            }
            match &repository.folders {
                Some(folders) if folders.common.starts_with(project) => {}
                Some(folders) => self.grant(
                    Rights::BOTH,
                    folders.common.clone(),
                    &origin("the project's git folder"),
                ),
                None => {
                    let text = format!(
                        "{} names a git folder that does not name this checkout back, so that folder is not granted. \
                         If it is yours, add it to filesystem.read_write.",
                        repository.top.join(".git").display()
                    );
                    self.notes.push(Note {
                        id: NoteId::GitFolderNotGranted,
                        text,
                        source: None,
                    });
                }
            }
        }
        self.grant_git_configuration();
    }

    fn grant_git_configuration(&mut self) {
        let origin = Origin::automatic(Source::DevTools, "git's configuration");
        let config = self.git_settings();
        let folder = self
            .context
            .relocatable("XDG_CONFIG_HOME", ".config")
            .join("git");
        let named = PATH_SETTINGS.iter().flat_map(|key| config.values(key));
        let named = named
            .map(|value| self.context.expand_home(value.as_ref()))
            .filter(|path| path.is_absolute());
        // A file that the agent can write could name anything, so what such a file names is not
        // granted.
        let trusted = !config.files.iter().any(|file| {
            self.resolve(file).is_none_or(|file| {
                self.roots()
                    .any(|top| top != self.context.home && file.real.starts_with(top))
            })
        });
        let named = if trusted {
            named.chain(config.files.iter().cloned()).collect()
        } else {
            Vec::new()
        };
        let own = Config::user_files(self.context)
            .into_iter()
            .chain([folder.join("ignore"), folder.join("attributes")]);
        // A file that was not understood may hold a credential.
        for path in own
            .chain(named)
            .filter(|path| !config.unread.contains(path))
        {
            match config.without_credentials(&path).zip(self.resolve(&path)) {
                Some((text, resolution)) => {
                    let note = format!(
                        "{} holds a credential, so confined commands get a copy without it.",
                        path.display()
                    );
                    self.notes.push(Note {
                        id: NoteId::CredentialNotGranted,
                        text: note,
                        source: None,
                    });
                    self.links.extend(resolution.links);
                    self.redacted_files.push((resolution.real, text));
                }
                None => drop(self.grant_tool(Rights::READ, &path, &origin)),
            }
        }
    }
}
