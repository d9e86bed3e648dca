//! From a client and the person's settings to its ring.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pinfold_engine::text::word;
use pinfold_policy::sources::create_private_folder;
use pinfold_policy::{Access, HostContext, Layer, Rights, Ring, Source, is_secret_name};
use regex::bytes::Regex;
use serde::Deserialize;

use super::document::Document;
use super::error::{RingError, at};
use super::folders::{Mirror, RunFolder, StateFile, listed, unlink_folder, write_new};
use super::linked;
use super::mixed::MixedFiles;
use super::servers::{Servers, host_of};
use super::supervisor::Orders;
use super::table::{CACHE, KNOWN, Needs, UNKNOWN};
use crate::Policy;
use crate::clients::{CLIENTS, Client, ClientError, Invocation, settings};
use crate::program_code::code_of;

/// The files in a project that name MCP servers.
const PROJECT_FILES: [&str; 8] = [
    ".mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".github/mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
/// Clients set these for their commands, which have nobody at a terminal.
const FOR_COMMANDS: [(&str, &str); 5] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// All that a client is started with.
pub(super) struct Setup {
    pub(super) ring: Ring,
    pub(super) words: Vec<OsString>,
    pub(super) variables: Vec<(String, OsString)>,
    /// Files that it reads with these texts.
    pub(super) files: Vec<(PathBuf, String)>,
    pub(super) orders: Orders,
    pub(super) warnings: Vec<String>,
    pub(super) run_folder: RunFolder,
    name: String,
    mirrors: Vec<Mirror>,
    mixed: MixedFiles,
}

fn owned(list: &str) -> Vec<String> {
    list.split_whitespace().map(Into::into).collect()
}

impl Setup {
    pub(super) fn new(
        name: &str,
        words: Vec<OsString>,
        policy: &Policy,
    ) -> Result<Self, RingError> {
        let context = &policy.composed().context;
        let needs = KNOWN
            .iter()
            .find(|needs| needs.client == name)
            .unwrap_or(&UNKNOWN);
        let client = CLIENTS
            .into_iter()
            .find(|client| client.name == needs.client);
        let run_folder = RunFolder::take(context, name)?;
        let mut setup = Self {
            ring: Ring {
                has_hook: client.is_some(),
                hosts: owned(needs.hosts),
                shared_hosts: owned(needs.shared_hosts),
                variables: owned(needs.variables),
                readable: code_of(&words[..1], policy.composed()),
                folder: run_folder.path.clone(),
                ..Ring::default()
            },
            words,
            variables: needs
                .sets
                .iter()
                .map(|(name, value)| ((*name).into(), value.into()))
                .collect(),
            files: Vec::new(),
            orders: Orders {
                login_pages: owned(needs.login_pages),
                ..Orders::default()
            },
            warnings: Vec::new(),
            name: name.into(),
            mirrors: needs
                .folders
                .iter()
                .map(|folder| Mirror::new(*folder, context, &run_folder))
                .collect(),
            mixed: MixedFiles::default(),
            run_folder,
        };
        // The last run may have been killed, and halfway through a write.
        setup
            .put_state_back(context)
            .unwrap_or_else(crate::terminal::complain);
        setup.run_folder.clear(&setup.ring)?;
        setup.add_tables(policy)?;
        setup.add_opener(context)?;
        if let Some(client) = client {
            setup.add_client(client, needs, policy)?;
        }
        Ok(setup)
    }

    /// Adds what `[agent.NAME]` gives.
    fn add_tables(&mut self, policy: &Policy) -> Result<(), RingError> {
        for table in policy.composed().agent_tables(&self.name) {
            self.ring.hosts.extend(table.hosts.iter().cloned());
            self.ring.variables.extend(table.variables.iter().cloned());
            self.orders
                .login_pages
                .extend(table.hosts.iter().map(|host| format!("{host}/")));
            for text in &table.state {
                let folder = policy.composed().context.expand_home(text.as_ref());
                let mut layer = Layer::new(Source::Inline);
                layer
                    .add_place(text, Rights::BOTH, None)
                    .map_err(crate::PolicyError::from)?;
                let real = pinfold_policy::resolve("/".as_ref(), &folder)
                    .map_err(at(&folder))?
                    .real;
                if !policy
                    .with(layer)?
                    .composed()
                    .files
                    .judge_real(Access::Write, &real, None)
                    .is_granted()
                {
                    return Err(RingError::StateRuledOut(text.clone()));
                }
                if !real.exists() {
                    create_private_folder(&real).map_err(at(&folder))?;
                }
                for list in [
                    &mut self.ring.readable,
                    &mut self.ring.private,
                    &mut self.ring.transcripts,
                ] {
                    list.push(real.clone());
                }
            }
        }
        Ok(())
    }

    /// Gives it an `xdg-open` that hands the address to the supervisor.
    fn add_opener(&mut self, context: &HostContext) -> Result<(), RingError> {
        let program = context
            .binary
            .as_deref()
            .and_then(Path::to_str)
            .ok_or(ClientError::UnknownBinary)?;
        let (folder, script) = (
            self.ring.handover_folder(),
            format!("#!/bin/sh\nexec {} open \"$1\"\n", word(program)),
        );
        let opener = folder.join("xdg-open");
        write_new(&opener, script.as_bytes())?;
        fs::set_permissions(&opener, fs::Permissions::from_mode(0o700)).map_err(at(&opener))?;
        let mut search_path = folder.clone().into_os_string();
        search_path.extend([
            ":".as_ref(),
            context.variable("PATH").unwrap_or("/usr/bin:/bin".as_ref()),
        ]);
        self.variables.extend([
            ("BROWSER".into(), opener.into()),
            ("PATH".into(), search_path),
        ]);
        self.ring.readable.push(folder);
        Ok(())
    }

    fn add_client(
        &mut self,
        client: &Client,
        needs: &Needs,
        policy: &Policy,
    ) -> Result<(), RingError> {
        let context = &policy.composed().context;
        // A command must not reach the sockets and programs that a client keeps in its own `TMPDIR`.
        self.ring
            .moved
            .push(("TMPDIR".into(), self.run_folder.tmp()));
        for variable in needs
            .folders
            .iter()
            .map(|folder| folder.variable)
            .chain([CACHE])
        {
            self.ring
                .moved
                .push((variable.into(), self.run_folder.place_of(variable)));
        }
        self.ring.private.extend([
            self.run_folder.tmp(),
            self.run_folder.place_of(CACHE),
            self.run_folder.path.join("home"),
        ]);
        for mirror in &self.mirrors {
            mirror.build(context, &mut self.ring)?;
            self.orders.logins.extend(mirror.login_files(context));
            self.ring
                .linked
                .extend(linked::from_settings(mirror, policy.composed()));
        }
        self.ring.line_variables.extend(
            FOR_COMMANDS
                .into_iter()
                .chain([(needs.marker, "1")])
                .map(|(name, value)| (name.into(), value.into())),
        );

        let mut moved = context.clone();
        moved.variables.extend(
            self.ring
                .moved
                .iter()
                .map(|(name, place)| (name.into(), place.into())),
        );
        let invocation = Invocation::in_ring(client, context)?;
        for (index, config) in client
            .user_files(&moved, &invocation)
            .into_iter()
            .enumerate()
        {
            // A second hook would ask each question again.
            let installs = index > 0 || !invocation.is_managed;
            if let Some(folder) = config
                .file
                .parent()
                .filter(|folder| self.mirrors.iter().all(|mirror| mirror.own != *folder))
            {
                unlink_folder(folder)?;
            }
            let text = config.edited(
                Some(&settings::text_of(&config.file)),
                &invocation,
                installs,
            );
            let text = text.map_err(|cause| ClientError::Settings {
                file: self.source_of(&config.file),
                cause,
            })?;
            match text {
                Some(text) => write_new(&config.file, text.as_bytes())?,
                None => _ = fs::remove_file(&config.file),
            }
        }
        for (file, keys, value) in (client.forced_in_ring)(context, &moved, &invocation) {
            let mut document = Document::read(&file);
            document.set(&keys, &value);
            write_new(&file, document.text.as_bytes())?;
        }
        self.words
            .splice(1..1, needs.arguments.iter().map(Into::into));
        (client.arguments_in_ring)(&mut self.words);

        let mut servers = Servers::new(policy, invocation.program());
        let texts = self.replace_servers(&mut servers, context)?;
        self.ring.shared_hosts.append(&mut servers.hosts);
        self.orders.servers = servers.local;
        self.add_models(&texts, context)
            .map_err(ClientError::from)?;
        self.mixed = MixedFiles::restore(&self.name, &self.mirrors, context)?;
        let obstacles = client
            .obstacles(&moved, &invocation)
            .into_iter()
            .filter(|text| text.contains("the hook"));
        self.warnings.extend(
            obstacles.map(|text| format!("{text} Its commands then run beside its login.")),
        );
        Ok(())
    }

    fn source_of(&self, own: &Path) -> PathBuf {
        let real = self
            .mirrors
            .iter()
            .find_map(|mirror| Some(mirror.real.join(own.strip_prefix(&mirror.own).ok()?)));
        real.unwrap_or(own.into())
    }

    /// Returns the texts of the person's own settings and arguments, as the client gets them.
    fn replace_servers(
        &mut self,
        servers: &mut Servers<'_>,
        context: &HostContext,
    ) -> Result<Vec<String>, RingError> {
        let mut texts = Vec::new();
        for Mirror { table, own, .. } in &self.mirrors {
            for file in listed(&[table.config, table.mixed].join(" "), own)
                .iter()
                .map(|name| own.join(name))
            {
                let mut document = Document::read(&file);
                if Document::is_one(&file) && servers.replace_in(&mut document, true) {
                    write_new(&file, document.text.as_bytes())?;
                }
                let value = document.value();
                let mut has_key = file.ends_with(".env");
                for table in [&value["env"], &value["shell_environment_policy"]["set"]] {
                    for (name, value) in
                        BTreeMap::<String, String>::deserialize(table).unwrap_or_default()
                    {
                        if self.ring.has_variable(&name) {
                            has_key |= is_secret_name(&name);
                        } else {
                            self.ring.line_variables.push((name, value));
                        }
                    }
                }
                if has_key {
                    let real = self.source_of(&file);
                    self.ring
                        .logins
                        .extend([real.canonicalize().unwrap_or(real), file.clone()]);
                }
                if Document::is_one(&file) || file.ends_with(".env") {
                    texts.push(document.text);
                }
            }
        }
        let mut files: Vec<(PathBuf, bool)> = settings::in_project(context, &PROJECT_FILES)
            .into_iter()
            .map(|file| (file, false))
            .collect();
        let mut with_servers_replaced = |text: &str| {
            // As `--flag=VALUE`, `VALUE` or `@FILE`.
            let (flag, value) = text.split_at(if text.starts_with('-') {
                text.find('=')? + 1
            } else {
                0
            });
            let (file, mut document) = (
                Path::new(value.trim_start_matches('@')),
                Document::of_json(value),
            );
            if Document::is_one(file) {
                files.push((file.into(), true));
            }
            servers
                .replace_in(&mut document, true)
                .then(|| format!("{flag}{}", document.text))
        };
        for word in &mut self.words[1..] {
            if let Some(new) = word.to_str().and_then(&mut with_servers_replaced) {
                *word = new.into();
            }
            texts.push(word.to_string_lossy().into());
        }
        for (name, value) in context
            .variables
            .iter()
            .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
        {
            if self.ring.has_variable(name) {
                let new = with_servers_replaced(value);
                texts.push(format!("{name}={}", new.as_deref().unwrap_or(value)));
                self.variables
                    .extend(new.map(|new| (name.into(), new.into())));
            }
        }
        for (file, is_named) in files {
            let Ok(real) = file.canonicalize() else {
                continue;
            };
            let (mut document, is_own) = (
                Document::read(&file),
                is_named && !real.starts_with(&context.project),
            );
            if is_own {
                self.ring.readable.push(real.clone());
            }
            if servers.replace_in(&mut document, is_own) {
                self.files.push((real, document.text.clone()));
            }
            texts.extend(is_own.then_some(document.text));
        }
        Ok(texts)
    }

    /// Adds the base URLs that these texts set, and the variables that they take keys from.
    fn add_models(&mut self, texts: &[String], context: &HostContext) -> Result<(), regex::Error> {
        let address = Regex::new(
            r#"(?i-u)(?:base_?url|api_?url|api_?base)["']?\s*[:=]\s*["']?(https?://[^\s"',}]+)"#,
        )?;
        let variable =
            Regex::new(r#"(?-u)(?:env_key|env_var)["']?\s*=\s*["']?(\w+)|\{env:(\w+)\}"#)?;
        let found = |pattern: &Regex| -> Vec<String> {
            let all = texts
                .iter()
                .flat_map(|text| pattern.captures_iter(text.as_bytes()));
            all.filter_map(|found| {
                String::from_utf8(found.get(1).or(found.get(2))?.as_bytes().into()).ok()
            })
            .collect()
        };
        let (mut addresses, mut names) = (found(&address), found(&variable));
        names.retain(|name| !["HOME", "PATH", "USER", "PWD", "SHELL"].contains(&name.as_str()));
        addresses.extend(
            names
                .iter()
                .filter_map(|name| Some(context.variable(name)?.to_str()?.into())),
        );
        self.ring
            .hosts
            .extend(addresses.iter().filter_map(|address| host_of(address)));
        self.ring.variables.extend(names);
        Ok(())
    }

    /// The person's login files whose links the client has removed, as it does to log out.
    pub(super) fn removed_logins(&self, context: &HostContext) -> Vec<PathBuf> {
        let logins = self
            .mirrors
            .iter()
            .flat_map(|mirror| mirror.login_files(context));
        logins.filter_map(StateFile::left_behind).collect()
    }

    fn put_state_back(&self, context: &HostContext) -> Result<(), RingError> {
        self.mirrors
            .iter()
            .flat_map(|mirror| mirror.state_files(context))
            .try_for_each(|file| file.put_back())
    }

    /// Keeps the client's state once it has ended.
    pub(super) fn finish(&self, context: &HostContext) -> Result<(), RingError> {
        self.put_state_back(context)?;
        self.mixed.keep(&self.name, context)?;
        // The copies hold secrets. The links stay, for the paths that the client has stored.
        pinfold_sandbox::remove_tree(&self.run_folder.tmp());
        let is_cleared = |mirror: &&Mirror| {
            // The client may have put a link in the folder's place.
            mirror.table.variable != CACHE
                && mirror
                    .own
                    .canonicalize()
                    .is_ok_and(|real| real == mirror.own)
        };
        for entry in self
            .mirrors
            .iter()
            .filter(is_cleared)
            .flat_map(|mirror| fs::read_dir(&mirror.own))
            .flatten()
            .flatten()
        {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pinfold_sandbox::remove_tree(&entry.path());
            } else if !entry.path().is_symlink() {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}
