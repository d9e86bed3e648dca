//! Pinfold's own TOML format. The doc comments here are the help that editors show from the JSON
//! Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::lines::Lines;
use crate::access::Rights;
use crate::amounts::Amount;
use crate::credential::{CredentialTable, StatedCredential};
use crate::declared::{Classifier, Operation};
use crate::error::PolicyError;
use crate::host::HostPattern;
use crate::layer::{CallKind, Expectation, Layer, NetworkLists};
use crate::origin::Stated;
use crate::path_pattern::PathPattern;
use crate::presets::AllowedHost;
use crate::profile::Profile;
use crate::ring::AgentTable;
use crate::ruling::Verdict;
use crate::settings::{Setting, SettingValue, ShellMode};

/// The version of this format.
pub(super) const VERSION: i64 = 1;

const NEVER_TRUSTED: &str = "sh bash zsh dash ksh fish python node deno bun ruby perl php lua awk gawk sed env eval exec command \
    xargs parallel find ssh scp sudo su doas nc ncat netcat socat busybox nohup nice time timeout watch";

/// A value that remembers where in the file it stands.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, bound = "T: JsonSchema")]
struct At<T>(#[schemars(with = "T")] Spanned<T>);

type Texts = Vec<At<String>>;

/// A Pinfold policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Pinfold policy")]
struct File {
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    #[expect(dead_code, reason = "checked before the rest is read")]
    version: i64,
    /// What is granted unasked, and what happens to a call that nothing covers.
    #[schemars(extend("enum" = Profile::NAMED.map(Profile::name)))]
    profile: Option<At<String>>,
    /// Rules written Kind(argument): Read, Write, Shell, Url, Mcp or Tool. `!` denies, `?` asks, a
    /// bare rule allows.
    rules: Option<Texts>,
    filesystem: Option<Filesystem>,
    environment: Option<Environment>,
    network: Option<Network>,
    shell: Option<Shell>,
    sandbox: Option<Sandbox>,
    mcp: Option<Mcp>,
    undo: Option<Undo>,
    ledger: Option<Ledger>,
    limits: Option<Limits>,
    approvals: Option<Approvals>,
    /// What `pinfold agent` gives to a client, by the name of its program.
    agent: Option<BTreeMap<String, At<AgentTable>>>,
    git: Option<Git>,
    /// Secrets that commands can use and never hold. In a managed file: the only hosts and requests that they may be used for.
    credential: Option<Vec<At<CredentialTable>>>,
    classifier: Option<At<Classifier>>,
    /// Fixed commands that `pinfold op run` runs on the host, by name.
    operations: Option<BTreeMap<String, At<Operation>>>,
    /// Verdicts that `pinfold policy test` expects of this policy.
    test: Option<Vec<At<Test>>>,
}

/// Places. Each entry covers its subtree; `./` is the project and `~/` the home folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filesystem {
    /// Places that can be read and written. In a managed file: the only places where the user may
    /// grant that.
    read_write: Option<Texts>,
    /// Places that can be read but not written. In a managed file: the only places where the user
    /// may grant that.
    read_only: Option<Texts>,
    /// Places that can be written but not read.
    write_only: Option<Texts>,
    /// Places and globs that can be neither read nor written, whatever else grants them.
    deny: Option<Texts>,
    /// Grant the project and its git folders, and read access to the whole repository. Default:
    /// true.
    working_directory: Option<At<bool>>,
    /// Grant PATH, toolchains and package caches. Default: true.
    dev_tools: Option<At<bool>>,
}

/// The variables that a confined command gets. `*` stands for any text.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Environment {
    /// Variables to pass although they look like secrets.
    pass: Option<Texts>,
    /// Variables to remove as well. This beats `pass`.
    remove: Option<Texts>,
}

/// The network of confined commands. `Url` rules are for fetch tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Network {
    /// Hosts that can be reached by TCP: `host`, `*.domain` or `*`, on ports 80 and 443 or with
    /// `:PORT`; or a preset such as `@npm`.
    allow: Option<Texts>,
    /// Hosts that cannot be reached, on any port unless one is named.
    deny: Option<Texts>,
    /// Ports opened inside that the host's loopback may reach.
    publish: Option<Vec<At<u16>>>,
    /// Unix sockets of the host that can be reached.
    unix_sockets: Option<Texts>,
}

/// How command lines are judged.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    /// `auto` runs contained commands unasked; `ask` does not. Default: auto.
    #[schemars(extend("enum" = ["auto", "ask"]))]
    mode: Option<At<String>>,
    /// Which git and gh commands skip their prompt. Default: read.
    #[schemars(extend("enum" = ["off", "read", "local-write", "remote-write"]))]
    auto_approve: Option<At<String>>,
    /// Refuse every shell call. Default: false.
    deny: Option<At<bool>>,
    /// Programs that may run on the host unasked.
    trusted: Option<Texts>,
}

/// When the sandbox is used.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sandbox {
    /// Refuse, rather than ask, when there is no sandbox. Default: false.
    required: Option<At<bool>>,
    /// Let an approved command run on the host. Default: true.
    allow_bypass: Option<At<bool>>,
    /// Confine local MCP servers. Default: true.
    mcp_servers: Option<At<bool>>,
    /// Confine language servers. Default: true.
    lsp_servers: Option<At<bool>>,
    /// Let confined commits be signed. Default: false.
    commit_signing: Option<At<bool>>,
}

/// How `pinfold mcp wrap` judges a tool that no rule covers.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mcp {
    /// Allow it if its server marks it read-only and its name starts with a word such as get or
    /// list. Default: false.
    auto_read_only: Option<At<bool>>,
}

/// What is kept so that an agent's changes can be taken back.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undo {
    /// Save each file before it is changed. Default: true.
    enabled: Option<At<bool>>,
    /// The most that is kept, for all projects. Default: 2GiB.
    max_size: Option<At<String>>,
    /// How long a step is kept. Default: 14d.
    keep: Option<At<String>>,
}

/// How much of the ledger is kept. A managed file's values hold for every user.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ledger {
    /// The most that is kept, for all projects. Default: 1GiB.
    max_size: Option<At<String>>,
    /// How long a record is kept, such as 90d. Default: until `max_size` is reached.
    keep: Option<At<String>>,
}

/// Limits on each confined command. In a managed file they are ceilings.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// The memory of all its processes, such as 8GiB.
    memory: Option<At<String>>,
    /// Its processes and threads. Default: 8192.
    processes: Option<At<u64>>,
    /// The size of any file that it writes, such as 10GiB.
    file_size: Option<At<String>>,
    /// How long it runs, such as 30m.
    time: Option<At<String>>,
}

/// How a question reaches you when the client does not ask it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approvals {
    /// A program and its arguments, run in place of a desktop notification. It gets the id and the question as two more.
    notify: Option<Texts>,
    /// How long the agent waits for your answer. Default: 5m under `pinfold agent`, and otherwise no time.
    wait: Option<At<String>>,
}

/// What a push from inside the sandbox may change.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Git {
    /// Branches that are moved or deleted only after a question. `*` stands for any text. Default: the remote's default branch.
    protected_branches: Option<Texts>,
}

/// One call, as `pinfold check` takes it, and its expected verdict.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Test {
    read: Option<String>,
    write: Option<String>,
    edit: Option<String>,
    shell: Option<String>,
    url: Option<String>,
    mcp: Option<String>,
    tool: Option<String>,
    verdict: Verdict,
}

/// The JSON Schema of the format.
pub fn schema() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value();
    remove_null(&mut schema);
    schema
}

/// TOML has no null, so editors should not offer one for an optional key.
fn remove_null(schema: &mut serde_json::Value) {
    if let Some(kinds) = schema
        .get_mut("type")
        .filter(|kinds| kinds.get(1).is_some_and(|kind| kind == "null"))
    {
        *kinds = kinds[0].take();
    }
    if let Some(object) = schema.as_object_mut() {
        object.values_mut().for_each(remove_null);
    }
}

pub(super) fn read(text: &str, layer: &mut Layer) -> Result<(), PolicyError> {
    let mut reader = Reader {
        lines: Lines::of(text),
        layer,
    };
    let table = toml::de::DeTable::parse(text).map_err(|error| reader.syntax_error(&error))?;
    // A later version may have keys that this one does not know, so the version is the cause to
    // name.
    match table.get_ref().get("version") {
        Some(version)
            if version
                .get_ref()
                .as_integer()
                .is_some_and(|number| number.as_str().parse() == Ok(VERSION)) => {}
        Some(version) => {
            let cause = format!(
                "version {} is not supported: write `version = {VERSION}`",
                &text[version.span()]
            );
            return Err(
                PolicyError::new(cause).at_line(Some(reader.lines.at(version.span().start)))
            );
        }
        None => {
            return Err(PolicyError::new(format_args!(
                "the policy must start with `version = {VERSION}`"
            ))
            .at_line(Some(1)));
        }
    }
    let file = File::deserialize(toml::de::Deserializer::from(table))
        .map_err(|error| reader.syntax_error(&error))?;
    reader.read(file)
}

struct Reader<'a> {
    lines: Lines,
    layer: &'a mut Layer,
}

impl Reader<'_> {
    fn syntax_error(&self, error: &toml::de::Error) -> PolicyError {
        PolicyError::new(error.message().replace("unknown field", "unknown key"))
            .at_line(error.span().map(|span| self.lines.at(span.start)))
    }

    fn line<T>(&self, value: &At<T>) -> Option<usize> {
        Some(self.lines.at(value.0.span().start))
    }

    fn read(&mut self, file: File) -> Result<(), PolicyError> {
        if let Some(profile) = &file.profile {
            self.layer
                .set_profile(profile.0.get_ref(), self.line(profile))?;
        }
        for rule in file.rules.iter().flatten() {
            self.layer.add_rule(rule.0.get_ref(), self.line(rule))?;
        }
        self.filesystem(file.filesystem.unwrap_or_default())?;
        let environment = file.environment.unwrap_or_default();
        self.layer.pass_variables = self.texts(environment.pass);
        self.layer.remove_variables = self.texts(environment.remove);
        self.network(file.network.unwrap_or_default())?;
        self.shell(file.shell.unwrap_or_default())?;
        let sandbox = file.sandbox.unwrap_or_default();
        self.set(Setting::SandboxRequired, sandbox.required)?;
        self.set(Setting::AllowBypass, sandbox.allow_bypass)?;
        self.set(Setting::McpServers, sandbox.mcp_servers)?;
        self.set(Setting::LspServers, sandbox.lsp_servers)?;
        self.set(Setting::CommitSigning, sandbox.commit_signing)?;
        self.set(
            Setting::AutoReadOnly,
            file.mcp.unwrap_or_default().auto_read_only,
        )?;
        let (undo, ledger) = (
            file.undo.unwrap_or_default(),
            file.ledger.unwrap_or_default(),
        );
        self.set(Setting::Undo, undo.enabled)?;
        let (limits, approvals) = (
            file.limits.unwrap_or_default(),
            file.approvals.unwrap_or_default(),
        );
        if let Some(count) = &limits.processes {
            self.layer.set_amount(
                Amount::Processes,
                &count.0.get_ref().to_string(),
                self.line(count),
            )?;
        }
        self.layer.notify = approvals
            .notify
            .is_some()
            .then(|| self.texts(approvals.notify));
        for (name, table) in file.agent.into_iter().flatten() {
            let line = self.line(&table);
            let table = self
                .layer
                .state(&name, line, |_| table.0.into_inner().checked())?;
            self.layer.agents.push(table);
        }
        for (amount, value) in [
            (Amount::UndoMaxSize, undo.max_size),
            (Amount::UndoKeep, undo.keep),
            (Amount::LedgerMaxSize, ledger.max_size),
            (Amount::LedgerKeep, ledger.keep),
            (Amount::Memory, limits.memory),
            (Amount::FileSize, limits.file_size),
            (Amount::Time, limits.time),
            (Amount::ApprovalWait, approvals.wait),
        ] {
            if let Some(value) = value {
                self.layer
                    .set_amount(amount, value.0.get_ref(), self.line(&value))?;
            }
        }
        let protected = file.git.unwrap_or_default().protected_branches;
        self.layer.protected_branches = protected.is_some().then(|| self.texts(protected));
        if let Some(tables) = &file.credential {
            let state = |table: &At<CredentialTable>| {
                let parse = |_: &str| {
                    StatedCredential::of(table.0.get_ref(), self.layer.source.is_managed())
                };
                self.layer
                    .state(&table.0.get_ref().name, self.line(table), parse)
            };
            self.layer.credentials = Some(tables.iter().map(state).collect::<Result<_, _>>()?);
        }
        if let Some(classifier) = &file.classifier {
            let origin = self.layer.origin("classifier", self.line(classifier));
            classifier
                .0
                .get_ref()
                .check()
                .map_err(|cause| origin.error(cause))?;
            self.layer.classifier = Some(Stated {
                value: classifier.0.get_ref().clone(),
                origin,
            });
        }
        for (name, operation) in file.operations.into_iter().flatten() {
            let origin = self.layer.origin(&name, self.line(&operation));
            operation
                .0
                .get_ref()
                .check(&name)
                .map_err(|cause| origin.error(cause))?;
            self.layer.operations.push(Stated {
                value: operation.0.into_inner(),
                origin,
            });
        }
        file.test
            .iter()
            .flatten()
            .try_for_each(|test| self.test(test))
    }

    fn texts<T: ToString>(&self, list: Option<Vec<At<T>>>) -> Vec<Stated<()>> {
        let origins = list.iter().flatten().map(|each| {
            self.layer
                .origin(&each.0.get_ref().to_string(), self.line(each))
        });
        origins.map(|origin| Stated { value: (), origin }).collect()
    }

    fn set<T: ToString>(
        &mut self,
        setting: Setting,
        value: Option<At<T>>,
    ) -> Result<(), PolicyError> {
        value.map_or(Ok(()), |value| {
            self.layer
                .set(setting, &value.0.get_ref().to_string(), self.line(&value))
        })
    }

    fn filesystem(&mut self, table: Filesystem) -> Result<(), PolicyError> {
        for (list, rights) in [
            (table.read_write, Rights::BOTH),
            (table.read_only, Rights::READ),
            (table.write_only, Rights::WRITE),
        ] {
            let Some(list) = list else { continue };
            self.layer.lists.push(rights);
            for place in &list {
                self.layer
                    .add_place(place.0.get_ref(), rights, self.line(place))?;
            }
        }
        for denied in table.deny.iter().flatten() {
            self.layer
                .add_denied(denied.0.get_ref(), self.line(denied))?;
        }
        self.set(Setting::WorkingDirectory, table.working_directory)?;
        self.set(Setting::DevTools, table.dev_tools)
    }

    fn parsed<T: ToString, U>(
        &self,
        list: Option<Vec<At<T>>>,
        parse: fn(&str) -> Result<U, String>,
    ) -> Result<Option<Vec<Stated<U>>>, PolicyError> {
        let state = |each: &At<T>| {
            self.layer
                .state(&each.0.get_ref().to_string(), self.line(each), parse)
        };
        list.map(|list| list.iter().map(state).collect())
            .transpose()
    }

    fn network(&mut self, table: Network) -> Result<(), PolicyError> {
        let port = |text: &str| {
            text.parse()
                .ok()
                .filter(|port| *port > 0)
                .ok_or("the port must be from 1 to 65535".to_owned())
        };
        let socket = |text: &str| {
            PathPattern::parse(text).and_then(|path| {
                if path.tail.is_empty() {
                    Ok(path.root)
                } else {
                    Err("a socket takes no wildcard".into())
                }
            })
        };
        self.layer.network = NetworkLists {
            allow: self.parsed(table.allow, AllowedHost::parse)?,
            deny: self
                .parsed(table.deny, HostPattern::parse)?
                .unwrap_or_default(),
            publish: self.parsed(table.publish, port)?,
            unix_sockets: self.parsed(table.unix_sockets, socket)?,
            is_unreviewed: false,
        };
        Ok(())
    }

    fn shell(&mut self, table: Shell) -> Result<(), PolicyError> {
        if let Some(mode) = &table.mode
            && Setting::ShellMode.parse(mode.0.get_ref())
                == Ok(SettingValue::Mode(ShellMode::GuardedYolo))
        {
            let cause = "guarded-yolo is never saved: set shell.mode to auto or ask, and pass --mode guarded-yolo";
            return Err(PolicyError::new(cause).at_line(self.line(mode)));
        }
        let denied = table.deny.as_ref().filter(|deny| *deny.0.get_ref());
        self.layer.shell_denied = denied.map(|deny| Stated {
            value: (),
            origin: self.layer.origin("shell.deny = true", self.line(deny)),
        });
        self.layer.trusted = table.trusted.is_some().then(|| self.texts(table.trusted));
        for Stated { origin, .. } in self.layer.trusted.iter().flatten() {
            let family = origin
                .text
                .trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
            if origin.text.is_empty()
                || !origin.text.chars().all(|character| {
                    character.is_ascii_alphanumeric() || "._+-".contains(character)
                })
            {
                return Err(
                    origin.error("a trusted program is a bare name, with no folder or arguments")
                );
            } else if NEVER_TRUSTED.split_whitespace().any(|name| name == family) {
                return Err(origin.error("this program can run any other, so it cannot be trusted"));
            }
        }
        self.set(Setting::ShellMode, table.mode)?;
        self.set(Setting::AutoApprove, table.auto_approve)
    }

    fn test(&mut self, test: &At<Test>) -> Result<(), PolicyError> {
        let Test {
            read,
            write,
            edit,
            shell,
            url,
            mcp,
            tool,
            verdict,
        } = test.0.get_ref();
        let calls = [
            (CallKind::Read, read),
            (CallKind::Write, write),
            (CallKind::Edit, edit),
            (CallKind::Shell, shell),
            (CallKind::Url, url),
            (CallKind::Mcp, mcp),
            (CallKind::Tool, tool),
        ];
        let mut calls = calls
            .into_iter()
            .filter_map(|(kind, subject)| Some((kind, subject.as_ref()?)));
        let (Some((kind, subject)), None) = (calls.next(), calls.next()) else {
            let cause = "a test has exactly one of read, write, edit, shell, url, mcp and tool";
            return Err(PolicyError::new(cause).at_line(self.line(test)));
        };
        let origin = self.layer.origin(subject, self.line(test));
        self.layer.expectations.push(Stated {
            value: Expectation {
                kind,
                verdict: *verdict,
            },
            origin,
        });
        Ok(())
    }
}
