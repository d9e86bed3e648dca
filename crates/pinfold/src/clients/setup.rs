//! Putting Pinfold into a client's settings, taking it out, and telling whether it is there.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use pinfold_engine::policy::Options;
use pinfold_engine::text::word;
use pinfold_policy::HostContext;
use pinfold_policy::formats::without_bom;
use serde_json::Value;

use super::error::SettingsError;
use super::{Client, ClientError, Switch, settings};

const TIMEOUT: u64 = 60;
/// There the hook may wait for the person.
const TIMEOUT_IN_RING: u64 = TIMEOUT + crate::Engine::MAX_WAIT_IN_RING.as_secs();

/// How a client is to start the hook.
pub(crate) struct Invocation {
    pub(super) program: String,
    /// `hook`, the client's name, and any flags.
    pub(super) arguments: Vec<String>,
    /// After this many seconds the client gives up on the hook.
    pub(super) timeout: u64,
    /// It is for all users, in the administrator's settings.
    pub(crate) is_managed: bool,
}

impl Invocation {
    pub(crate) fn new(
        client: &Client,
        program: &Path,
        options: &Options,
        is_managed: bool,
    ) -> Result<Self, ClientError> {
        let program = program.to_str().ok_or(ClientError::UnknownBinary)?;
        // The shells that run hooks on Windows all take a forward slash.
        let program = if cfg!(windows) {
            program.replace('\\', "/")
        } else {
            program.into()
        };
        Ok(Self {
            program,
            arguments: [
                vec!["hook".into(), client.name.into()],
                crate::args::to_flags(options),
            ]
            .concat(),
            // A managed hook runs under `pinfold agent` too.
            timeout: if is_managed { TIMEOUT_IN_RING } else { TIMEOUT },
            is_managed,
        })
    }

    /// The supervisor adds the flags.
    #[cfg(target_os = "linux")]
    pub(crate) fn in_ring(client: &Client, context: &HostContext) -> Result<Self, ClientError> {
        let program = context.binary.as_ref().ok_or(ClientError::UnknownBinary)?;
        Ok(Self {
            timeout: TIMEOUT_IN_RING,
            ..Self::new(
                client,
                program,
                &Options::default(),
                client.has_managed_hook(context),
            )?
        })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn program(&self) -> &str {
        &self.program
    }

    pub(super) fn line(&self) -> String {
        [&self.program]
            .into_iter()
            .chain(&self.arguments)
            .map(|each| word(each))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// What stands between the program and the flags.
    fn marker(&self) -> String {
        format!(" hook {}", self.arguments[1])
    }

    /// Whether a hook's definition starts any Pinfold for this client.
    fn is_in(&self, hook: &Value) -> bool {
        let marker = self.marker();
        let program = command_of(hook)
            .and_then(|command| command.split_once(&marker))
            .map(|(program, _)| program);
        program.is_some_and(|program| {
            program == word(&self.program)
                || Path::new(program.trim_matches(['\'', '"']))
                    .file_stem()
                    .is_some_and(|name| name == "pinfold")
        })
    }

    /// Each of Pinfold's hooks in an event's list, with its group and both their places.
    pub(super) fn find<'a>(
        &'a self,
        list: &'a Value,
    ) -> impl Iterator<Item = ((usize, usize), &'a Value, &'a Value)> {
        let groups = list.as_array().into_iter().flatten().enumerate();
        groups.flat_map(move |(outer, group)| {
            let hooks = group["hooks"]
                .as_array()
                .map_or(std::slice::from_ref(group), Vec::as_slice)
                .iter()
                .enumerate();
            hooks
                .filter(|(_, hook)| self.is_in(hook))
                .map(move |(inner, hook)| ((outer, inner), group, hook))
        })
    }
}

pub(super) fn command_of(hook: &Value) -> Option<&str> {
    hook["command"].as_str().or(hook["bash"].as_str())
}

/// One file that `install` changes.
pub(crate) struct ConfigFile {
    pub(crate) file: PathBuf,
    content: Content,
}

enum Content {
    /// An entry in each of these events' lists under `hooks`, and whether the file states
    /// `"version": 1`.
    Hooks(Vec<(&'static str, Value)>, bool),
    /// The file is Pinfold's alone.
    Whole(String),
    /// A setting that the hook in this file needs.
    Switch(Switch, PathBuf),
}

pub(crate) fn cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(cst_value).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .rev()
                .map(|(name, value)| (name.clone(), cst_value(value)))
                .collect(),
        ),
    }
}

impl ConfigFile {
    pub(super) fn hooks(file: PathBuf, entries: Vec<(&'static str, Value)>) -> Self {
        Self {
            file,
            content: Content::Hooks(entries, false),
        }
    }

    pub(super) fn versioned_hooks(file: PathBuf, entries: Vec<(&'static str, Value)>) -> Self {
        Self {
            file,
            content: Content::Hooks(entries, true),
        }
    }

    pub(super) fn whole(file: PathBuf, text: String) -> Self {
        Self {
            file,
            content: Content::Whole(text),
        }
    }

    /// The file's text with Pinfold in it, or without. `None` stands for no file.
    pub(crate) fn edited(
        &self,
        old: Option<&str>,
        invocation: &Invocation,
        installs: bool,
    ) -> Result<Option<String>, SettingsError> {
        let (entries, is_versioned) = match &self.content {
            Content::Whole(text) => return Ok(installs.then(|| text.clone())),
            Content::Switch(switch, hook_file) => {
                return switch.edited(&self.file, old, hook_file, installs);
            }
            Content::Hooks(entries, is_versioned) => (entries, *is_versioned),
        };
        let text = old
            .map(without_bom)
            .filter(|text| !text.trim().is_empty())
            .unwrap_or("{}\n");
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text, &options)?;
        let top = root
            .object_value_or_create()
            .ok_or(SettingsError::NotAnObject)?;
        if installs && is_versioned && top.get("version").is_none() {
            top.insert(0, "version", CstInputValue::Number("1".into()));
        }
        for (event, entry) in entries {
            edit_event(&top, event, installs.then_some(entry), invocation)?;
        }
        let new = root.to_string();
        let rest: String = new.split_whitespace().collect();
        Ok(match old {
            _ if new == text => old.map(Into::into),
            _ if rest == "{}" || (is_versioned && rest == r#"{"version":1}"#) => None,
            Some(old) if old != without_bom(old) => Some(format!("\u{feff}{new}")),
            _ => Some(new),
        })
    }

    pub(super) fn would_change(&self, invocation: &Invocation, installs: bool) -> bool {
        let old = Some(settings::text_of(&self.file)).filter(|text| !text.is_empty());
        self.edited(old.as_deref(), invocation, installs)
            .map_or(installs, |new| new != old)
    }

    /// The program that the file starts as the hook.
    pub(super) fn program(&self, invocation: &Invocation) -> Option<PathBuf> {
        match &self.content {
            Content::Switch(..) => None,
            Content::Whole(_) => {
                let text = settings::text_of(&self.file);
                serde_json::from_str(
                    text.lines()
                        .find_map(|line| line.strip_prefix("const PROGRAM = "))?,
                )
                .ok()
            }
            Content::Hooks(entries, _) => {
                let found = settings::read(&self.file);
                let (.., hook) = invocation
                    .find(&found["hooks"][entries.first()?.0])
                    .next()?;
                Some(
                    command_of(hook)?
                        .split_once(&invocation.marker())?
                        .0
                        .trim_matches('\'')
                        .into(),
                )
            }
        }
    }

    /// The flags that the file starts the hook with.
    pub(super) fn flags(&self, invocation: &Invocation) -> Option<String> {
        let flags = match &self.content {
            Content::Switch(..) => return None,
            Content::Whole(_) => {
                let text = settings::text_of(&self.file);
                let words = text.lines().find_map(|line| line.strip_prefix(ARGUMENTS))?;
                serde_json::from_str::<Vec<String>>(words)
                    .ok()?
                    .get(2..)?
                    .join(" ")
            }
            Content::Hooks(entries, _) => {
                let found = settings::read(&self.file);
                let (.., hook) = invocation
                    .find(&found["hooks"][entries.first()?.0])
                    .next()?;
                command_of(hook)?
                    .split_once(&invocation.marker())?
                    .1
                    .split("||")
                    .next()?
                    .trim()
                    .to_owned()
            }
        };
        (!flags.is_empty()).then_some(flags)
    }

    /// Whether the file starts this very program, with the options that make a failure block, and
    /// with any flags.
    pub(super) fn is_in_place(&self, invocation: &Invocation) -> bool {
        match &self.content {
            Content::Switch(..) => !self.would_change(invocation, true),
            Content::Whole(text) => {
                let fixed = |text: &str| {
                    text.lines()
                        .filter(|line| !line.starts_with(ARGUMENTS))
                        .collect::<String>()
                };
                fixed(&settings::text_of(&self.file)) == fixed(text)
            }
            Content::Hooks(entries, _) => entries.iter().take(1).all(|(event, entry)| {
                let (found, wanted) =
                    (settings::read(&self.file), Value::from(vec![entry.clone()]));
                let is_alike = |one: &Value, other: &Value| {
                    ["matcher", "onFailure", "failClosed", "async", "if"]
                        .iter()
                        .all(|option| one[option] == other[option])
                };
                invocation
                    .find(&found["hooks"][event])
                    .any(|(_, group, hook)| {
                        command_of(hook)
                            .is_some_and(|command| command.starts_with(&invocation.line()))
                            && invocation.find(&wanted).any(|(_, own_group, own)| {
                                is_alike(group, own_group) && is_alike(hook, own)
                            })
                    })
            }),
        }
    }
}

/// The start of the line that holds the hook's arguments in a plugin that Pinfold writes.
pub(super) const ARGUMENTS: &str = "const ARGUMENTS = ";

/// Leaves `wanted` as Pinfold's one entry for an event, or none.
fn edit_event(
    top: &CstObject,
    event: &'static str,
    wanted: Option<&Value>,
    invocation: &Invocation,
) -> Result<(), SettingsError> {
    let is_twice = |object: &CstObject, key: &str| {
        object
            .properties()
            .iter()
            .filter(|each| {
                each.name()
                    .is_some_and(|name| name.decoded_value().is_ok_and(|name| name == key))
            })
            .count()
            > 1
    };
    let present = top
        .object_value("hooks")
        .and_then(|hooks| hooks.array_value(event))
        .and_then(|list| list.to_serde_value())
        .unwrap_or_default();
    let ours: Vec<_> = invocation.find(&present).collect();
    if is_twice(top, "hooks")
        || top
            .object_value("hooks")
            .is_some_and(|hooks| is_twice(&hooks, event))
    {
        return Err(SettingsError::DuplicateKey(event));
    } else if ours.iter().map(|(_, group, _)| *group).eq(wanted) {
        return Ok(());
    }
    let hooks = top
        .object_value_or_create("hooks")
        .ok_or(SettingsError::HooksNotAnObject)?;
    let list = hooks
        .array_value_or_create(event)
        .ok_or(SettingsError::EventNotAList(event))?;
    for ((outer, inner), ..) in ours.into_iter().rev() {
        let group: CstNode = list.elements().swap_remove(outer);
        let mut members = group
            .as_object()
            .and_then(|group| group.array_value("hooks"))
            .map(|hooks| hooks.elements())
            .unwrap_or_default();
        if members.len() > 1 {
            members.swap_remove(inner).remove()
        } else {
            group.remove()
        }
    }
    if let Some(entry) = wanted {
        list.append(cst_value(entry));
    }
    // A list or object that is now empty is removed too, unless it holds a comment.
    for (object, key) in [(&hooks, event), (top, "hooks")] {
        let is_empty = |value: CstNode| {
            ["[]", "{}"].contains(
                &value
                    .to_string()
                    .split_whitespace()
                    .collect::<String>()
                    .as_str(),
            )
        };
        if let Some(member) = object.get(key)
            && member.value().is_some_and(is_empty)
        {
            member.remove();
        }
    }
    Ok(())
}

impl Client {
    pub(crate) fn config_files(
        &self,
        context: &HostContext,
        invocation: &Invocation,
    ) -> Vec<ConfigFile> {
        let mut files = self.user_files(context, invocation);
        if invocation.is_managed {
            let (managed, own) = (&self.managed, (self.folder)(context));
            for config in &mut files {
                config.file = managed.path(config.file.strip_prefix(&own).unwrap_or(&config.file));
            }
            files[0].file = managed.path(managed.hook_file);
            files.extend(managed.switch.map(|(name, switch)| ConfigFile {
                file: managed.path(name),
                content: Content::Switch(switch, managed.path(managed.hook_file)),
            }));
        }
        files
    }

    /// The one with the hook comes first.
    pub(crate) fn user_files(
        &self,
        context: &HostContext,
        invocation: &Invocation,
    ) -> Vec<ConfigFile> {
        (self.config_files)(context, invocation)
    }

    /// The program of the hook in the administrator's settings, or in the user's.
    pub(super) fn installed_program(
        &self,
        context: &HostContext,
        is_managed: bool,
    ) -> Option<PathBuf> {
        let invocation = Invocation::new(
            self,
            context.binary.as_ref()?,
            &Options::default(),
            is_managed,
        )
        .ok()?;
        self.config_files(context, &invocation)
            .first()?
            .program(&invocation)
    }

    pub(crate) fn has_managed_hook(&self, context: &HostContext) -> bool {
        self.installed_program(context, true).is_some()
    }

    pub(crate) fn obstacles(&self, context: &HostContext, invocation: &Invocation) -> Vec<String> {
        (self.obstacles)(context, invocation)
    }

    /// Whether the user has its settings or its program.
    pub(crate) fn is_present(&self, context: &HostContext) -> bool {
        let mut folders = context
            .variable("PATH")
            .into_iter()
            .flat_map(std::env::split_paths);
        let has_program = |folder: PathBuf| {
            ["", "exe", "cmd"]
                .iter()
                .any(|ending| folder.join(self.name).with_extension(ending).is_file())
        };
        (self.folder)(context).is_dir() || folders.any(has_program)
    }
}
