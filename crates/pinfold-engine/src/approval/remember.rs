//! The rules that "always" saves: short, reusable, and with no secret in them.

use pinfold_policy::{Access, Kind, Layer, MatchKind, Registries, Source, Target, Verdict};
use pinfold_shell::{Invocation, Role, unversioned};

use crate::call::Call;
use crate::decision::{Decision, RequiredAccess, Run, ShellDetails};
use crate::mask::Mask;
use crate::policy::{Policy, layer_allowing};
use crate::request::tools::searches_content;
use crate::request::{Line, Request};

/// Commands whose second word is still a part of what they do.
const TWO_WORDS: &[&str] = &[
    "gh",
    "npm run",
    "pnpm run",
    "yarn run",
    "bun run",
    "uv run",
    "mise run",
    "docker compose",
    "git stash",
    "git remote",
];
/// A rule for one of these would allow any code at all.
const TOO_WIDE: &[&str] = &["eval", "exec", "env", "xargs", "sudo", "doas", "su"];

/// A rule for one of these has to name the script.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "zsh", "dash", "python", "node", "ruby", "perl", "php",
];
/// A rule for one of these has to name the subcommand.
const MANY_SIDED: &[&str] = &[
    "git", "gh", "npm", "pnpm", "yarn", "bun", "uv", "pip", "cargo", "go", "docker", "kubectl",
    "aws",
];

/// The program, and the subcommand if it plainly is one. Options and operands are left out.
fn rule_for(command: &Invocation) -> Option<String> {
    let (program, arguments) = command.literal.split_first()?;
    let is_verb = |word: &&String| {
        word.len() <= 14
            && word.starts_with(|first: char| first.is_ascii_lowercase())
            && word
                .chars()
                .all(|each| each.is_ascii_lowercase() || "-:".contains(each))
    };
    let mut prefix = program.clone();
    for (index, word) in arguments
        .iter()
        .take_while(is_verb)
        .enumerate()
        .take(if command.role == Role::Reader { 0 } else { 2 })
    {
        if index == 0
            || TWO_WORDS.contains(&program.as_str())
            || TWO_WORDS.contains(&prefix.as_str())
        {
            prefix = format!("{prefix} {word}");
        }
    }
    let name = unversioned(program.rsplit('/').next().unwrap_or_default());
    let script = arguments.first().filter(|word| {
        word.contains('.')
            && word
                .chars()
                .all(|each| each.is_alphanumeric() || "/._".contains(each))
    });
    if INTERPRETERS.contains(&name)
        && let Some(script) = script
    {
        prefix = format!("{program} {script}");
    }
    let is_too_wide = TOO_WIDE.contains(&name)
        || (prefix == *program && (INTERPRETERS.contains(&name) || MANY_SIDED.contains(&name)));
    let is_plain = program
        .chars()
        .all(|each| each.is_alphanumeric() || "/._+-".contains(each));
    (is_plain && !is_too_wide).then(|| format!("Shell({prefix})"))
}

fn rules_for_line(policy: &Policy, line: &Line, details: &ShellDetails) -> Vec<String> {
    let paths = details.named.paths.iter().flat_map(|approval| {
        let path = policy.composed().context.abbreviate(&approval.path);
        let beneath = if approval.path.is_dir() && approval.is_recursive {
            "/**"
        } else {
            ""
        };
        let kinds: &[&str] = if approval.access == Access::Read {
            &["Read"]
        } else {
            &["Read", "Write"]
        };
        let is_nameable = (approval.pattern.is_none() || approval.access == Access::Read)
            && !policy.composed().context.home.starts_with(&approval.path)
            && !path.to_string_lossy().contains(['*', '?']);
        kinds
            .iter()
            .filter(move |_| is_nameable)
            .map(move |kind| format!("{kind}({}{beneath})", path.display()))
    });
    let commands = line
        .effects
        .commands
        .iter()
        .filter(|command| !command.in_script && command.role != Role::ChangesFolder)
        .filter_map(rule_for);
    commands.chain(paths).collect()
}

fn candidates(policy: &Policy, call: &Call, request: &Request, decision: &Decision) -> Vec<String> {
    let literal =
        |kind: &str, name: &str| (!name.contains(['*', '?'])).then(|| format!("{kind}({name})"));
    match (request, &decision.shell) {
        (Request::Shell(line), Some(details)) => rules_for_line(policy, line, details),
        (Request::Files(_, targets), _) => {
            let judge = |access, target| policy.composed().files.judge(access, target);
            let paths = targets.iter().flat_map(|target| {
                [Access::Read, Access::Write].map(|access| (access, &target.subject))
            });
            // Neither a credential nor a whole home folder is ever offered.
            let paths = paths.filter(|(access, target)| {
                judge(*access, target).matched != MatchKind::Credential
                    && !policy.composed().context.home.starts_with(target.real())
            });
            let rule = |(access, target): (Access, &Target)| {
                let rule = literal(
                    Kind::from(access).name(),
                    policy
                        .composed()
                        .context
                        .abbreviate(target.real())
                        .to_str()?,
                )?;
                let reads_beneath = searches_content(&call.tool) && target.real().is_dir();
                Some(if reads_beneath {
                    format!("{}/**)", rule.strip_suffix(')')?)
                } else {
                    rule
                })
            };
            paths.filter_map(rule).collect()
        }
        (Request::Fetch(addresses), _) => {
            let site = |address: &str| address.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
            addresses
                .iter()
                .map(|address| site(&address.name))
                .filter(|site| !site.contains('*'))
                .map(|site| format!("Url({site}/**)"))
                .collect()
        }
        (Request::Other { server, tool, .. }, _) => {
            literal(if server.is_some() { "Mcp" } else { "Tool" }, &tool.name)
                .into_iter()
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The fewest rules under which the call would run unasked; none if no rule can do that, as for a
/// harmful line.
pub fn rules_for(
    policy: &Policy,
    call: &Call,
    request: &Request,
    decision: &Decision,
) -> Vec<String> {
    let mask = Mask::of(policy.composed());
    let mut rules: Vec<String> = Vec::new();
    for rule in candidates(policy, call, request, decision)
        .into_iter()
        .filter(|rule| mask.apply(rule) == *rule)
    {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    let suffices = |rules: &[String]| {
        let mut layer = Layer::new(Source::Inline);
        let added = rules.iter().try_for_each(|rule| layer.add_rule(rule, None));
        let (Ok(()), Ok(wider)) = (added, policy.with(layer)) else {
            return false;
        };
        let decision = wider.decide_resolved(&wider.resolve(call));
        // A rule for the command must not stand in for one on its paths, or it would open every
        // path.
        let is_widened =
            |access: &RequiredAccess| !access.paths.is_empty() || !access.hosts.is_empty();
        decision.verdict() == Verdict::Allow && !decision.required_access().is_some_and(is_widened)
    };
    if rules.len() > 8 || !suffices(&rules) {
        return Vec::new();
    }
    for index in (0..rules.len()).rev() {
        let removed = rules.remove(index);
        if !suffices(&rules) {
            rules.insert(index, removed);
        }
    }
    rules
}

/// The package registries that this access consists of; none if it holds anything else.
pub(super) fn only_registries(access: &RequiredAccess) -> Vec<String> {
    let is_all = access.run == Run::Widened
        && access.paths.is_empty()
        && access.remote.is_empty()
        && access
            .hosts
            .iter()
            .all(|host| Registries::is_for_packages(host));
    if is_all {
        access.hosts.clone()
    } else {
        Vec::new()
    }
}

/// The package registries with which the call would run unasked in the sandbox, if that is all that
/// it needs.
pub(crate) fn registries_for(policy: &Policy, call: &Call, decision: &Decision) -> Vec<String> {
    let presets = decision
        .required_access()
        .map(only_registries)
        .unwrap_or_default();
    if !presets.is_empty()
        && let Ok(layer) = layer_allowing(&presets)
        && let Ok(wider) = policy.with(layer)
        && wider.decide_resolved(&wider.resolve(call)).verdict() == Verdict::Allow
    {
        return presets;
    }
    Vec::new()
}
