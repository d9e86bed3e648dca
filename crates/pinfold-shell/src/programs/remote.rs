//! The programs of clouds, clusters, containers and infrastructure. They have too many commands to
//! list, but they agree on their verbs.

use std::path::Path;

use super::database;
use super::run::Run;
use crate::argument::Stream;
use crate::concern::{Concern, Harm};
use crate::effects::Loss;
use crate::options::{Options, listed};
use crate::walk::Walker;

pub(super) const NAMES: &str = "aws az gcloud gsutil bq doctl hcloud oci ibmcloud linode-cli heroku fly flyctl vercel netlify firebase wrangler supabase \
    railway terraform tofu terragrunt pulumi cdk cdktf sam serverless sls eksctl kops rclone mc s3cmd azcopy vault consul nomad auth0 argocd flux \
    velero kubectl oc k helm kind minikube k3d docker podman nerdctl docker-compose podman-compose vagrant multipass virsh lxc incus";
/// Those that never work without a service or credentials of the host. The others are tried in the
/// sandbox first.
const NEEDING_HOST: &str = "kubectl oc k docker podman nerdctl docker-compose podman-compose kind minikube k3d vagrant multipass virsh lxc incus";
const CONTAINERS: &str = "docker podman nerdctl docker-compose podman-compose";

const DESTROYING: &str = "delete del destroy terminate purge rm rb rmi remove drop prune wipe erase deregister uninstall drain truncate flush undefine \
    deletion deletefile untag revoke taint force-unlock";
/// Destructive only for some programs.
const DESTROYING_FOR: &[(&str, &str)] = &[
    ("terraform tofu terragrunt", "apply"),
    ("pulumi", "up down"),
    ("rclone", "sync move"),
    ("heroku supabase podman", "reset"),
];
const READ_ONLY_VERBS: &str = "list ls get describe show view status logs log explain search inspect top diff plan history template lint validate version help \
    exists check cat head lookup query scan wait can-i ps images events output preview synth fmt";
/// Options that make a harmless verb destroy.
const DESTROYING_OPTIONS: &str =
    "--delete --prune --delete-unmatched-destination-objects --delete-destination -destroy";
const SHOWING_SECRETS: &str = "print-access-token print-identity-token get-secret-value get-login-password get-access-token export-credentials";

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let words: Vec<&str> = run
        .arguments
        .iter()
        .map(|word| word.text.as_str())
        .take_while(|word| *word != "--")
        .collect();
    let has = |options: &str| {
        words
            .iter()
            .any(|word| listed(options, word.split('=').next().unwrap_or_default()))
    };
    if words.is_empty()
        || has("--help -help --version")
        || words == ["-h"]
        || words.last() == Some(&"help")
    {
        return Stream::Unknown;
    }
    let is_container = listed(CONTAINERS, run.name);
    let installs = run.name == "helm" && has("install upgrade rollback");
    walker.note(if listed(NEEDING_HOST, run.name) || installs {
        Concern::HostService
    } else {
        Concern::MayUseNetwork
    });
    let destroys = if is_container {
        Concern::DestroyContainers
    } else {
        Concern::DestroyRemote
    };
    let is_dry_run = words.iter().any(|word| {
        (word.starts_with("--dry-run") || *word == "--dryrun")
            && !word.ends_with("=none")
            && !word.ends_with("=false")
    });

    for (at, word) in words
        .iter()
        .enumerate()
        .filter(|(_, word)| !word.starts_with('-'))
    {
        let may_be_value = at > 0 && words[at - 1].starts_with('-') && !words[at - 1].contains('=');
        // A path, a host or a setting holds no verb.
        let verbs = if word.contains(['/', '=', '.', ' ']) {
            ""
        } else {
            word
        };
        let parts = || verbs.split(['-', ':']);
        let is_special = DESTROYING_FOR.iter().any(|(programs, verbs)| {
            listed(programs, run.name) && parts().any(|part| listed(verbs, part))
        });
        let verb = parts()
            .find(|part| *part != "batch" && *part != "admin")
            .unwrap_or_default();
        let only_reads = listed(READ_ONLY_VERBS, word) || listed("list get describe show", verb);
        match *word {
            _ if listed(SHOWING_SECRETS, word) => walker.note(Concern::ShowCredential),
            // A word that follows an option may be its value, and then must not hide the real verb.
            _ if only_reads && !may_be_value && !is_group(run.name, word, &words[at + 1..]) => {}
            _ if is_dry_run => {}
            "exec" | "run" if listed(NEEDING_HOST, run.name) && !may_be_value => {
                inner_command(walker, run, at)
            }
            "scale" if words.contains(&"--replicas=0") => walker.note(destroys),
            "push" if is_container => walker.note(Concern::Publish),
            "down" if is_container && has("-v --volumes --rmi") => walker.note(destroys),
            "replace" | "sync" | "rsync" | "apply"
                if has(DESTROYING_OPTIONS)
                    || (*word == "replace" && has("--force"))
                    || has("-d") && run.name == "gsutil" =>
            {
                walker.note(destroys)
            }
            _ if is_special
                || listed(DESTROYING, word)
                || (!may_be_value && parts().any(|part| listed(DESTROYING, part))) =>
            {
                walker.note(destroys)
            }
            _ => continue,
        }
        break;
    }
    if run.arguments.iter().any(|word| {
        word.text.contains(' ') && database::destroys(database::statement_in(&word.text))
    }) {
        walker.note(Concern::DestroyData);
    }
    walker.mention(run.arguments)
}

/// In `gcloud logging logs delete`, `logs` names what the verb acts on.
fn is_group(program: &str, word: &str, later: &[&str]) -> bool {
    listed("aws gcloud az", program)
        && listed("logs log images events plan template query search", word)
        && later
            .iter()
            .any(|word| listed(DESTROYING, word.split('-').next().unwrap_or_default()))
}

/// `docker exec BOX COMMAND`, `kubectl exec POD -- COMMAND` and the like.
fn inner_command(walker: &mut Walker<'_>, run: Run<'_>, verb: usize) {
    let rest = &run.arguments[verb + 1..];
    let valued = "-e -u -w -v -p -c -n --env --user --workdir --volume --name --network --entrypoint --mount --platform --env-file --container --namespace";
    let command = match rest.iter().position(|word| word.text == "--") {
        Some(dashes) => &rest[dashes + 1..],
        None => Options::leading(rest, valued)
            .1
            .get(1..)
            .unwrap_or_default(),
    };
    walker.run_remotely(|walker| drop(walker.start(command, run.input, true)));
}

impl Walker<'_> {
    /// Walks a command that runs on another machine or in a container. Its paths are not this
    /// machine's and are dropped, and whatever it deletes outside `/tmp` is an unknown loss.
    pub(super) fn run_remotely(&mut self, work: impl FnOnce(&mut Self)) {
        let (paths, losses, findings) = (
            self.effects.paths.len(),
            self.effects.losses.len(),
            self.effects.findings.len(),
        );
        self.script_depth += 1;
        self.in_subshell(|walker| {
            walker.state.folders = [Path::new("/elsewhere").into()].into();
            work(walker);
        });
        self.script_depth -= 1;
        self.effects.paths.truncate(paths);
        let is_in_tmp =
            |path: &Path| path.starts_with("/tmp") && !path.iter().any(|step| step == "..");
        let loses = self
            .effects
            .losses
            .drain(losses..)
            .any(|loss| !matches!(loss, Loss::Files { path, .. } if is_in_tmp(&path)));
        if loses {
            let concern = self.effects.findings[findings..]
                .iter()
                .map(|finding| finding.concern)
                .find(|concern| concern.harm() > Harm::Allow);
            self.note_loss(concern.unwrap_or(Concern::Delete), Loss::Unknown);
        }
    }
}
