//! The code forges' programs, `gh` and `glab`.

use super::run::Run;
use crate::argument::Stream;
use crate::concern::Concern;
use crate::effects::{Role, Tier, Touch};
use crate::options::{Options, listed};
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
    walker.set_role(match tier {
        Some(tier) if is_on_own_repository => Role::SafeGit(tier),
        _ => Role::Other,
    });
    Stream::Unknown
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
