//! The code forges' programs, `gh` and `glab`.

use super::run::Run;
use crate::argument::{Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Role, Tier, Touch};
use crate::options::{Options, listed};
use crate::remotes::{Branch, ForgeAction, RemoteRequest};
use crate::walk::Walker;

const VALUED: &str = "-R -t -b -B -H -F -f -X -q -L -l -a -m -s -S -A -T -w --repo --title --body --base --head --body-file --field --raw-field \
    --method --jq --json --limit --label --assignee --milestone --state --search --author --template --header --input --hostname --job --branch \
    --workflow --reviewer --cache";
/// Verbs that change nothing on the forge.
const READ_ONLY_VERBS: &str = "list ls view status diff checks watch get check verify download clone checkout field-list item-list logs ports trace";
/// Commands that change nothing, whatever follows.
const READ_ONLY_COMMANDS: &str = "search status browse help version completion";

/// The read-only commands that may run on the host without a prompt.
const READ_SHAPES: &str = "pr/view pr/list pr/diff pr/checks pr/status issue/view issue/list issue/status run/view run/list run/watch release/view \
    release/list workflow/view workflow/list repo/view label/list search/prs search/issues search/repos auth/status";
const WRITE_SHAPES: &str = "pr/create pr/comment issue/create issue/comment";
const WRITE_OPTIONS: &str = "-t -b -B -H -d -a -l -m --title --body --base --head --draft --assignee --label --milestone --fill --no-maintainer-edit";

/// The commands that need nothing of the host but the login. Any other word may be an alias or an
/// extension.
const API_COMMANDS: &str = "api pr issue run workflow release repo label cache secret variable ruleset search status gist org project attestation \
    gpg-key ssh-key";
/// Those whose changes stay within one repository.
const REPOSITORY_COMMANDS: &str =
    "api pr issue run workflow release repo label cache secret variable";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let options = Options::of(run.arguments, VALUED);
    let (command, verb) = (options.operand(0), options.operand(1));
    if command.is_empty()
        || options.has_exactly("--help")
        || listed("help version completion", command)
    {
        return Stream::Unknown;
    }
    options
        .values("--body-file --input")
        .for_each(|file| walker.touch(file, Touch::Read, false));
    let shape = format!("{command}/{verb}");
    let named = match command {
        "api" => Some(
            verb.trim_start_matches('/')
                .strip_prefix("repos/")
                .filter(|rest| !rest.contains("..") && !rest.contains('%'))
                .unwrap_or_default(),
        ),
        "repo" => options.operands.get(2).map(|name| name.text.as_str()),
        _ => None,
    };
    let mut named = named
        .into_iter()
        .chain(options.values("-R --repo").map(|name| name.text.as_str()));
    let is_own_repository = |path: &str| {
        let name = path.split(['/', '?']).take(2).collect::<Vec<_>>().join("/");
        listed("{owner}/{repo} :owner/:repo", &name) || walker.machine.is_origin(&name)
    };
    let has_letter = |letter| {
        run.arguments.iter().any(|word| {
            word.text.starts_with('-')
                && !word.text.starts_with("--")
                && word.text.len() < 5
                && word.text.contains(letter)
        })
    };
    // A `--jq` filter could print the environment, so one that mentions it is ruled out too.
    let is_on_own_repository = run.name == "gh"
        && named.all(is_own_repository)
        && !options.has_exactly("--hostname --web")
        && (shape == "run/list" || !has_letter('w'))
        && !options
            .operands
            .iter()
            .any(|operand| operand.text.contains("://"))
        && !options
            .values("-q --jq")
            .any(|filter| filter.text.contains("env") || filter.text.contains("$ENV"));
    let (concern, tier) = match command {
        "auth" if verb == "token" || options.has_exactly("--show-token") || has_letter('t') => {
            (Concern::ShowCredential, None)
        }
        "api" if is_query(&options) => (
            Concern::ForgeRead,
            (verb != "graphql").then_some(Tier::Read),
        ),
        _ if listed(READ_SHAPES, &shape) => (Concern::ForgeRead, Some(Tier::Read)),
        _ if listed(WRITE_SHAPES, &shape) => (
            Concern::ForgePost,
            options.has_only(WRITE_OPTIONS).then_some(Tier::RemoteWrite),
        ),
        _ if command != "api"
            && (listed(READ_ONLY_COMMANDS, command)
                || listed(READ_ONLY_VERBS, verb)
                || (verb.contains('-') && listed(READ_ONLY_VERBS, options.operand(2)))) =>
        {
            (Concern::ForgeRead, None)
        }
        _ => (Concern::ForgeChange, None),
    };
    walker.note(concern);
    if run.name == "gh"
        && let Some(request) = request(walker, &options, concern)
    {
        walker.use_remote(request);
        if listed(
            "pr/checkout pr/merge pr/close issue/develop repo/sync",
            &shape,
        ) {
            walker.use_remote(RemoteRequest::FetchAll);
            walker.branch = Branch::Unknown;
        }
    }
    walker.set_role(match tier {
        Some(tier) if is_on_own_repository => Role::SafeGit(tier),
        _ => Role::Other,
    });
    Stream::Unknown
}

/// What the command asks of the forge. `None` if it needs more than the broker gives, or changes
/// something and does not plainly say where.
fn request(walker: &Walker<'_>, options: &Options<'_>, concern: Concern) -> Option<RemoteRequest> {
    let (command, verb) = (options.operand(0), options.operand(1));
    let action = match concern {
        _ if options.has_exactly("--web") || (options.has_exactly("-w") && command != "run") => {
            return None;
        }
        _ if verb.contains("://") && !verb.starts_with("https://api.github.com/") => return None,
        _ if command == "auth" => listed("status token", verb).then_some(ForgeAction::Read)?,
        _ if command == "repo" && verb == "clone" => ForgeAction::Clone,
        Concern::ForgeRead if listed(API_COMMANDS, command) && verb != "clone" => ForgeAction::Read,
        _ if !listed(REPOSITORY_COMMANDS, command) || options.has_exactly("-o -u --org --user") => {
            return None;
        }
        _ if command == "repo" && listed("create new fork set-default", verb)
            || verb == "transfer" =>
        {
            return None;
        }
        Concern::ForgePost => ForgeAction::Post,
        _ => ForgeAction::Change,
    };
    let target = options.operands.get(2).filter(|target| {
        command == "repo" && verb != "rename" && verb != "deploy-key" || target.text.contains("://")
    });
    let named = target
        .copied()
        .or(options.value("-R --repo"))
        .or(walker.state.variable("GH_REPO"));
    let mut repository = named.map(|name| name.text.clone());
    let mut is_known = named.is_none_or(|name| !name.is_unknown());
    if command == "api" && verb != "graphql" {
        let endpoint = options.operands.get(1)?;
        let known = match endpoint.certainty {
            Certainty::Unknown(known) => verb[..known].rsplit_once('/').unwrap_or_default().0,
            _ => verb,
        };
        match known
            .trim_start_matches('/')
            .split(['/', '?'])
            .collect::<Vec<_>>()[..]
        {
            ["repos", "{owner}" | ":owner", "{repo}" | ":repo", ..] => {}
            ["repos", owner, name, ..] => repository = Some(format!("{owner}/{name}")),
            _ => is_known = false,
        }
    }
    let host = match options.value("--hostname") {
        Some(host) => Some(host.value()?.into()),
        None => None,
    };
    (is_known || action == ForgeAction::Read).then(|| RemoteRequest::Forge {
        host,
        repository: repository.filter(|_| is_known),
        action,
    })
}

/// Whether `gh api` only asks. Fields make it a POST, unless the method says otherwise.
fn is_query(options: &Options<'_>) -> bool {
    let mut fields = options.values("-f -F --field --raw-field");
    match options.value("-X --method") {
        _ if options.has_exactly("--input")
            || options
                .values("-H --header")
                .any(|header| header.text.to_lowercase().contains("override")) =>
        {
            false
        }
        _ if options.operand(1) == "graphql" => fields.all(|field| {
            field
                .value()
                .is_some_and(|text| !text.contains("mutation") && !text.contains("=@"))
        }),
        Some(method) => {
            method.text.eq_ignore_ascii_case("get")
                && fields.all(|field| !field.text.contains("=@"))
        }
        None => fields.next().is_none(),
    }
}
