//! The effective policy, by source and level.

use std::io;
use std::path::Path;

use pinfold_policy::{Amount, Entry, Kind, Note, Origin, Policy, Rights, Role, Source};
use pinfold_sandbox::{Enforcement, Gap, Layout};
use serde::Serialize;

use super::credentials::{Listed, credentials};
use super::mode::Mode;
use crate::terminal::{print_json, say};

const VERSION: u32 = 1;

/// The kinds of source, in the order shown, with their headings.
const HEADINGS: [(&str, &str); 7] = [
    ("managed", "Managed (locked)"),
    ("user", "Your policy"),
    ("project", "The project's policy"),
    ("inline", "Flags"),
    ("working_directory", "Working directory"),
    ("dev_tools", "Dev tools"),
    ("built_in", "Built in"),
];

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    project: String,
    profile: &'static str,
    profiles: Vec<&'static str>,
    profile_locked: bool,
    coverage: Vec<&'static str>,
    sources: Vec<Place>,
    paths: Vec<Statement<'a>>,
    rules: Vec<Statement<'a>>,
    settings: Vec<Switch>,
    network: Vec<Statement<'a>>,
    credentials: Vec<Listed<'a>>,
    protected_branches: Vec<&'a str>,
    enforcement: Option<Enforcement>,
    not_held: &'static [Gap],
    /// How commands are confined on this machine, in words.
    sandbox: Vec<String>,
    gates_reads: bool,
    removed_variables: Vec<String>,
    notes: Vec<Note>,
}

/// Where something was stated.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    source: &'static str,
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl Place {
    fn of(source: &Source, line: Option<usize>) -> Self {
        Self {
            source: source.kind(),
            file: source.file().map(text),
            line,
        }
    }
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Statement<'a> {
    level: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// As written; for an automatic entry, what it is for.
    text: &'a str,
    #[serde(flatten)]
    place: Place,
    locked: bool,
}

impl<'a> Statement<'a> {
    fn of(origin: &'a Origin, level: &'static str, path: Option<String>) -> Self {
        Self {
            level,
            path,
            text: &origin.text,
            place: Place::of(&origin.source, origin.line),
            locked: origin.source.is_managed(),
        }
    }
}

#[derive(Serialize)]
struct Switch {
    name: &'static str,
    value: serde_json::Value,
    locked: bool,
    file: Option<String>,
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn level(role: Role) -> &'static str {
    let by = |rights: Rights, [read, write, both]: [&'static str; 3]| match (
        rights.read,
        rights.write,
    ) {
        (true, true) => both,
        (true, false) => read,
        _ => write,
    };
    match role {
        Role::Place(rights) | Role::Automatic(rights) | Role::Approved(rights) => {
            by(rights, ["read_only", "write_only", "read_write"])
        }
        Role::Allow(rights) => by(rights, ["read", "write", "read_write"]),
        Role::Deny(rights) => by(rights, ["deny_read", "deny_write", "deny"]),
        Role::Ask(rights) => by(rights, ["ask_read", "ask_write", "ask"]),
        Role::Ceiling(rights) | Role::CeilingList(rights) => {
            by(rights, ["read_ceiling", "write_ceiling", "write_ceiling"])
        }
        Role::Own => "never_writable",
        Role::Protected => "protected",
        Role::Credential => "never_automatic",
        Role::RuntimeBase => "read_only",
        Role::Scratch => "private",
        Role::Project => "project",
        Role::Packages => "packages",
    }
}

/// A place is shown by its path alone, and a rule or a glob as its whole pattern.
fn path_of(entry: &Entry, root: &Path) -> String {
    match entry.is_subtree() && !entry.matches_anywhere && !entry.origin.text.ends_with(')') {
        true => text(root),
        false => text(&entry.pattern()),
    }
}

/// The paths in force: grants as far as they survive the ceilings, and every limit.
fn paths<'a>(policy: &'a Policy, layout: &Layout) -> Vec<Statement<'a>> {
    let is_omitted = |entry: &Entry| {
        layout
            .notes
            .iter()
            .any(|note| note.text.starts_with(&entry.origin.to_string()))
    };
    let grants = policy
        .files
        .reaches()
        .filter(|reach| !is_omitted(reach.entry))
        .filter(|reach| reach.entry.role != Role::Automatic(Rights::READ) || reach.root.exists())
        .map(|reach| (reach.entry, reach.root));
    let limits = policy.files.entries().iter().filter(|entry| {
        !entry.role.is_grant() && !matches!(entry.role, Role::Project | Role::Packages)
    });
    let limits = limits
        .filter(|entry| entry.role != Role::RuntimeBase || entry.root.exists())
        .map(|entry| (entry, &*entry.root));
    let mut paths: Vec<_> = grants
        .chain(limits)
        .map(|(entry, root)| {
            Statement::of(&entry.origin, level(entry.role), Some(path_of(entry, root)))
        })
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

fn network(policy: &Policy) -> Vec<Statement<'_>> {
    let network = &policy.network;
    let mut statements: Vec<_> = (network
        .allowed()
        .map(|host| Statement::of(&host.origin, "connect", None)))
    .chain(
        network
            .denied()
            .iter()
            .map(|host| Statement::of(&host.origin, "deny_connect", None)),
    )
    .chain(
        network
            .published
            .iter()
            .map(|port| Statement::of(&port.origin, "publish", None)),
    )
    .chain(
        network
            .unix_sockets
            .iter()
            .map(|socket| Statement::of(&socket.origin, "unix_socket", Some(text(&socket.value)))),
    )
    .collect();
    statements.dedup();
    statements
}

pub(crate) fn profile_name(policy: &Policy) -> &'static str {
    policy.profiles.all()[0].name()
}

pub(crate) fn sources(policy: &Policy) -> Vec<Place> {
    policy
        .layers
        .iter()
        .filter(|layer| layer.source.file().is_some())
        .map(|layer| Place::of(&layer.source, None))
        .collect()
}

impl<'a> Report<'a> {
    fn of(policy: &'a Policy) -> Self {
        let (mode, network) = (Mode::of_this_machine(), network(policy));
        let (layout, sandbox) = mode.describe(policy, !network.is_empty());
        let rules = policy
            .rules()
            .filter(|rule| !matches!(rule.value.kind, Kind::Read | Kind::Write));
        let rules =
            rules.map(|rule| Statement::of(&rule.origin, level_of(rule.value.verdict), None));
        let trusted = policy
            .layers
            .iter()
            .flat_map(|layer| layer.trusted.iter().flatten());
        let rules = rules.chain(
            trusted
                .filter(|each| policy.trusts(&each.origin.text))
                .map(|each| Statement::of(&each.origin, "trusted", None)),
        );
        let settings = policy.settings.iter().map(|chosen| Switch {
            name: chosen.setting.name(),
            value: chosen
                .value()
                .parse::<bool>()
                .map_or(chosen.value().into(), Into::into),
            locked: chosen.is_locked(),
            file: chosen
                .origin
                .as_ref()
                .and_then(|origin| origin.source.file())
                .map(text),
        });
        let amounts = Amount::ALL.map(|amount| {
            let chosen = policy.amount(amount);
            let file = chosen
                .origin
                .and_then(|origin| origin.source.file())
                .map(text);
            Switch {
                name: amount.name(),
                value: chosen.text.into(),
                locked: chosen.is_locked(),
                file,
            }
        });
        Self {
            version: VERSION,
            project: text(&policy.context.project),
            profile: profile_name(policy),
            profiles: policy
                .profiles
                .all()
                .iter()
                .map(|profile| profile.name())
                .collect(),
            profile_locked: policy.profiles.is_locked(),
            coverage: policy.profiles.coverage().map(Kind::name).collect(),
            sources: sources(policy),
            paths: paths(policy, &layout),
            rules: rules
                .chain(
                    policy
                        .shell_denied()
                        .map(|origin| Statement::of(origin, "deny", None)),
                )
                .collect(),
            settings: settings.chain(amounts).collect(),
            network,
            credentials: credentials(policy),
            protected_branches: policy
                .protected_branches()
                .map(|entry| entry.text.as_str())
                .collect(),
            enforcement: mode.enforcement,
            not_held: &mode.not_held,
            sandbox,
            gates_reads: layout.gates_reads,
            removed_variables: policy
                .removed_variables()
                .iter()
                .map(|name| name.to_string_lossy().into_owned())
                .collect(),
            notes: policy
                .notes
                .iter()
                .chain(&layout.notes)
                .cloned()
                .chain(super::findings::mistakes(policy))
                .collect(),
        }
    }

    fn print(&self, policy: &Policy) -> io::Result<()> {
        print_sources(policy)?;
        for (source, heading) in HEADINGS {
            let statements: Vec<_> = self
                .paths
                .iter()
                .chain(&self.rules)
                .chain(&self.network)
                .filter(|each| each.place.source == source)
                .collect();
            let lines = match source {
                "built_in" => statements
                    .chunk_by(|one, other| one.level == other.level)
                    .map(|group| summary(group, policy))
                    .collect(),
                _ => statements
                    .iter()
                    .map(|statement| statement.line())
                    .collect(),
            };
            section(heading, lines)?;
        }
        section(
            "Credentials",
            self.credentials.iter().map(ToString::to_string).collect(),
        )?;
        section(
            "Protected branches",
            self.protected_branches
                .iter()
                .map(ToString::to_string)
                .collect(),
        )?;
        let switches = self.settings.iter().map(
            |Switch {
                 name,
                 value,
                 locked,
                 file,
             }| match (locked, file) {
                (true, Some(file)) => format!("{name} = {value}  (locked by managed {file})"),
                _ => format!("{name} = {value}"),
            },
        );
        section("Settings", switches.collect())?;
        let removed = if self.removed_variables.is_empty() {
            "none".into()
        } else {
            self.removed_variables.join(", ")
        };
        let mut sandbox = self.sandbox.clone();
        sandbox.push(format!("Variables removed: {removed}"));
        section("In the sandbox", sandbox)?;
        section(
            "Notes",
            self.notes.iter().map(|note| note.text.clone()).collect(),
        )
    }
}

impl Statement<'_> {
    fn line(&self) -> String {
        let at = self.place.file.as_ref().map(|file| {
            format!(
                "{file}{}",
                self.place
                    .line
                    .map(|line| format!(":{line}"))
                    .unwrap_or_default()
            )
        });
        let remarks: Vec<&str> = self
            .path
            .as_ref()
            .map(|_| self.text)
            .into_iter()
            .chain(at.as_deref())
            .collect();
        format!(
            "{:<15} {}  ({})",
            self.level,
            self.path.as_deref().unwrap_or(self.text),
            remarks.join(", ")
        )
    }
}

/// The fixed entries of one level: those that exist here, and a count of the rest.
fn summary(group: &[&Statement<'_>], policy: &Policy) -> String {
    let paths = group
        .iter()
        .filter_map(|statement| statement.path.as_deref())
        .map(Path::new);
    let present: Vec<String> = paths
        .filter(|path| path.exists())
        .map(|path| text(&policy.context.abbreviate(path)))
        .collect();
    let absent = Some(group.len() - present.len())
        .filter(|count| *count > 0)
        .map(|count| format!("{count} absent (see --json)"));
    format!(
        "{:<15} {}",
        group[0].level,
        present
            .into_iter()
            .chain(absent)
            .collect::<Vec<_>>()
            .join(", ")
    )
}

fn section(heading: &str, lines: Vec<String>) -> io::Result<()> {
    if !lines.is_empty() {
        ["", heading].into_iter().try_for_each(say)?;
    }
    lines
        .iter()
        .try_for_each(|line| say(format_args!("  {line}")))
}

/// What `status` says of a policy.
pub(crate) fn print_head(policy: &Policy) -> io::Result<()> {
    print_sources(policy)?;
    super::findings::mistakes(policy)
        .iter()
        .try_for_each(|mistake| say(format_args!("  WARNING: {}", mistake.text)))
}

/// The project, the profile and the sources.
fn print_sources(policy: &Policy) -> io::Result<()> {
    let list = |names: Vec<&str>, none: &str| {
        if names.is_empty() {
            none.to_owned()
        } else {
            names.join(", ")
        }
    };
    let profiles = list(
        policy
            .profiles
            .all()
            .iter()
            .map(|profile| profile.name())
            .collect(),
        "",
    );
    say(format_args!(
        "Project: {}",
        policy.context.project.display()
    ))?;
    say(format_args!(
        "Profile: {profiles}{}",
        if policy.profiles.is_locked() {
            " (locked by a managed source)"
        } else {
            ""
        }
    ))?;
    say(format_args!(
        "Coverage: {}",
        list(policy.profiles.coverage().map(Kind::name).collect(), "none")
    ))?;
    let sources: Vec<String> = sources(policy)
        .into_iter()
        .map(|place| format!("{} ({})", place.file.unwrap_or_default(), place.source))
        .collect();
    say(format_args!(
        "Sources: {}",
        list(
            sources.iter().map(String::as_str).collect(),
            "none, so the defaults apply"
        )
    ))
}

/// What `--json` prints, and the heading of each kind of source.
pub(crate) fn describe(policy: &Policy) -> serde_json::Value {
    serde_json::json!({"report": Report::of(policy), "headings": HEADINGS})
}

/// What `policy show` prints.
pub(crate) fn print(policy: &Policy, as_json: bool) -> io::Result<()> {
    let report = Report::of(policy);
    if as_json {
        print_json(&report)
    } else {
        report.print(policy)
    }
}

fn level_of(verdict: crate::Verdict) -> &'static str {
    match verdict {
        crate::Verdict::Allow => "allow",
        crate::Verdict::Ask => "ask",
        crate::Verdict::Deny => "deny",
    }
}
