//! The forms of git commands that may run on the host without a prompt. Any form that is not listed
//! may not.

use crate::effects::{Role, Tier};
use crate::machine::Machine;
use crate::options::{Options, listed};

/// Commands that only read, whatever their operands.
const READERS: &str = "status diff log show grep ls-files ls-tree cat-file rev-parse shortlog describe blame rev-list merge-base name-rev \
    check-ignore count-objects version show-ref show-branch for-each-ref diff-tree range-diff cherry";
/// Options with which those write, run a program, or read any file.
const IMPURE: &str = "-o -O --output --exec --ext-diff --textconv --filters --open-files-in-pager --no-index --contents --show-signature \
    --exclude-from --ignore-revs-file --orderfile";

const LISTING: &str = "-a -r -v -l -n --all --remotes --verbose --list --show-current --contains --no-contains --merged --no-merged --points-at --sort --format";
const FETCHING: &str = "-q -v -p -t -n --quiet --verbose --all --prune --tags --no-tags --depth --unshallow --dry-run --heads --refs";
const COMMITTING: &str =
    "-m -a -q -s -n --message --all --quiet --amend --signoff --no-verify --no-edit --allow-empty";
const PUSHING: &str = "-u -q -v -n --set-upstream --tags --follow-tags --atomic --quiet --verbose --dry-run --porcelain --no-verify";

pub(super) fn role(machine: &dyn Machine, command: &str, options: &Options<'_>) -> Role {
    let operands = &options.operands;
    let is_plain_name = |text: &str| {
        !text.starts_with(['+', ':', '/', '~']) && !text.split('/').any(|step| step == "..")
    };
    let are_plain = operands.iter().all(|operand| is_plain_name(&operand.text));
    // A remote's name, or the upstream: never an address.
    let is_to_remote = || {
        are_plain
            && operands
                .first()
                .is_none_or(|remote| machine.has_remote(&remote.text))
    };
    let is_listing =
        options.has_only(LISTING) && (operands.is_empty() || options.has_exactly("-l --list"));
    let tier = match (command, options.operand(0)) {
        ("grep" | "blame" | "ls-files", _) if options.has_exactly("-f -S -X") => {
            return Role::Other;
        }
        _ if listed(READERS, command) && !options.has(IMPURE) => return Role::GitReader,
        ("branch" | "tag", _) if is_listing => return Role::GitReader,
        ("remote", "" | "get-url") if options.has_only("-v --verbose") => return Role::GitReader,
        ("stash" | "worktree", "list") if options.has_only("--porcelain") => {
            return Role::GitReader;
        }
        ("fetch" | "ls-remote", _) if options.has_only(FETCHING) && is_to_remote() => {
            if operands
                .iter()
                .any(|reference| reference.text.contains(':'))
            {
                Tier::LocalWrite
            } else {
                Tier::Read
            }
        }
        ("add", _) if options.has_only("-A -u -v -N --all --update --verbose") && are_plain => {
            Tier::LocalWrite
        }
        ("commit", "") if options.has_only(COMMITTING) => Tier::LocalWrite,
        ("branch" | "tag", _)
            if options.has_only("-a -m")
                && (command == "tag" || options.has_only(""))
                && operands.len() <= 2 =>
        {
            Tier::LocalWrite
        }
        ("checkout" | "switch", _)
            if options.has_only("-b -c -q")
                && operands.len() <= 1
                && options.before_dashes.is_none()
                && are_plain =>
        {
            Tier::LocalWrite
        }
        ("stash", "" | "push" | "pop" | "apply")
            if options.has_only("-m -u -q --message --quiet") =>
        {
            Tier::LocalWrite
        }
        ("push", _) if options.has_only(PUSHING) && is_to_remote() => Tier::RemoteWrite,
        _ => return Role::Other,
    };
    Role::SafeGit(tier)
}
