//! Every source and the automatic grants, composed into one policy.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::active_credentials::{self, Credential};
use crate::active_profiles::ActiveProfiles;
use crate::active_settings::Settings;
use crate::amounts::{ActiveAmount, Amount};
use crate::automatic::{self, Cache};
use crate::calls::CallRules;
use crate::context::HostContext;
use crate::credential::CredentialSource;
use crate::declared::{Classifier, Operation};
use crate::environment::{is_secret_name, is_secret_value};
use crate::error::PolicyError;
use crate::files::FilePolicy;
use crate::git::Repository;
use crate::glob::wild_matches;
use crate::layer::{Layer, rules_in_force};
use crate::network::NetworkPolicy;
use crate::note::{Note, NoteId};
use crate::npmrc;
use crate::origin::{Origin, Source, Stated};
use crate::policy_digest::policy_digest;
use crate::profile::Profile;
use crate::remote_access::RemoteAccess;
use crate::restrictions::StepRestrictions;
use crate::ring::AgentTable;
use crate::rule::Rule;
use crate::ruling::Verdict;
use crate::secret::Secret;
use crate::settings::Setting;
use crate::stated_paths::stated_entries;

/// A composed policy. It holds every fact that it needs, so asking it does no I/O.
#[derive(Debug)]
pub struct Policy {
    /// The machine, project and command that it was composed for.
    pub context: HostContext,
    /// What it was composed from.
    pub layers: Vec<Layer>,
    /// The profiles in force.
    pub profiles: ActiveProfiles,
    /// The settings.
    pub settings: Settings,
    /// What it says of paths.
    pub files: FilePolicy,
    /// What it says of commands, addresses and tools.
    pub calls: CallRules,
    /// What it says of a confined process's connections.
    pub network: NetworkPolicy,
    /// The secrets that the broker adds to requests.
    pub credentials: Vec<Credential>,
    /// The project's repository.
    pub repository: Option<Repository>,
    /// Granted caches that do not exist yet.
    pub missing_caches: Vec<Cache>,
    /// Files that hold a credential, each with the cleaned text that a confined command reads
    /// instead.
    pub redacted_files: Secret<Vec<(PathBuf, String)>>,
    /// What was left out or has no effect, and why.
    pub notes: Vec<Note>,
    /// For a step of preparation: its restrictions, and the context before the step's variables
    /// were set.
    step: Option<Box<(StepRestrictions, HostContext)>>,
    /// The variables that `.npmrc` takes tokens from.
    token_variables: Vec<String>,
}

/// The inputs of a [`Policy`], for another process of the same binary. It holds the environment,
/// secrets included, and its format may change with any release: pass it through a pipe, and do not
/// store it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// What the sources state.
    pub layers: Vec<Layer>,
    /// What the policy is composed for.
    pub context: HostContext,
    /// Set if the policy came from [`Policy::restricted`].
    pub restrictions: Option<StepRestrictions>,
}

impl Snapshot {
    /// Composes the policy again. No policy file is read, but the automatic grants are discovered
    /// anew.
    pub fn compose(self) -> Result<Policy, PolicyError> {
        match self.restrictions {
            Some(restrictions) => Policy::compose_step(self.layers, self.context, restrictions),
            None => Policy::compose(self.layers, self.context),
        }
    }
}

impl Policy {
    /// Composes `layers`. Their order does not matter.
    pub fn compose(layers: Vec<Layer>, context: HostContext) -> Result<Self, PolicyError> {
        Self::compose_within(layers, context, None)
    }

    /// This policy, narrowed for one command.
    pub fn restricted(
        &self,
        restrictions: &StepRestrictions,
        command: Vec<OsString>,
    ) -> Result<Self, PolicyError> {
        let mut layers = self.layers.clone();
        for layer in layers.iter_mut().filter(|layer| !layer.source.is_managed()) {
            (layer.network.publish, layer.network.unix_sockets) = (None, None);
        }
        for (hosts, is_unreviewed) in [
            (&restrictions.registries, false),
            (&restrictions.hosts, true),
        ] {
            let mut layer = Layer::new(Source::Inline);
            layer.network.is_unreviewed = is_unreviewed;
            hosts
                .iter()
                .try_for_each(|host| layer.allow_host(host, None))?;
            layers.push(layer);
        }
        let context = HostContext {
            command,
            session: None,
            ..self.context.clone()
        };
        Self::compose_step(layers, context, restrictions.clone())
    }

    fn compose_step(
        layers: Vec<Layer>,
        context: HostContext,
        restrictions: StepRestrictions,
    ) -> Result<Self, PolicyError> {
        let mut policy = Self::compose_within(layers, context, Some(&restrictions))?;
        if restrictions.is_offline {
            policy.network.close();
        }
        policy.missing_caches.clear();
        // The step's variables are set only now, so that no grant is discovered from them.
        let host_context = policy.context.clone();
        let variables = &mut policy.context.variables;
        variables.remove(OsStr::new("SSH_AUTH_SOCK"));
        variables.extend(
            restrictions
                .variables
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        policy.step = Some(Box::new((restrictions, host_context)));
        Ok(policy)
    }

    /// What another process needs to compose this policy again.
    pub fn snapshot(&self) -> Snapshot {
        let layers = self.layers.clone();
        match self.step.as_deref().cloned() {
            Some((restrictions, context)) => Snapshot {
                layers,
                context,
                restrictions: Some(restrictions),
            },
            None => Snapshot {
                layers,
                context: self.context.clone(),
                restrictions: None,
            },
        }
    }

    /// The context without the variables that a preparation step sets, which a project may choose.
    pub fn host_context(&self) -> &HostContext {
        self.step
            .as_deref()
            .map_or(&self.context, |(_, context)| context)
    }

    /// Whether this is the policy of a preparation step.
    pub fn is_step(&self) -> bool {
        self.step.is_some()
    }

    fn compose_within(
        layers: Vec<Layer>,
        context: HostContext,
        restrictions: Option<&StepRestrictions>,
    ) -> Result<Self, PolicyError> {
        let mut notes: Vec<Note> = layers
            .iter()
            .flat_map(|layer| layer.notes.clone())
            .collect();
        let profiles = ActiveProfiles::compose(&layers, &mut notes);
        let settings = Settings::compose(&layers, &mut notes);
        let mut network = NetworkPolicy::compose(&layers, &context, &mut notes);
        // What a preparation step runs is the project's choice.
        let credentials = match restrictions {
            Some(_) => Vec::new(),
            None => Credential::compose(&layers, &mut network, &mut notes),
        };
        let repository = Repository::discover(&context);

        let wants = |setting| {
            (profiles.grants_automatically() || restrictions.is_some()) && settings.is_on(setting)
        };
        let mut collector = automatic::Collector::new(&context, repository.as_ref(), &layers);
        if wants(Setting::WorkingDirectory) {
            collector.grant_working_directory();
        }
        if wants(Setting::DevTools) {
            collector.grant_dev_tools();
        }
        let (is_unrestricted, reads_caches) = (restrictions.is_none(), wants(Setting::DevTools));
        if collector.add_managed_caches(reads_caches || !is_unrestricted, is_unrestricted)
            && is_unrestricted
            && reads_caches
        {
            automatic::use_prepared_caches(&context, &mut network);
        }
        if is_unrestricted {
            collector.name_pnpm_store(&mut network);
        }
        let protects = profiles.has(Profile::Standard) || !is_unrestricted;
        collector.add_built_in(protects)?;
        if profiles.grants_automatically() {
            collector.grant_session_tmp();
        }
        stated_entries(&layers, &mut collector)?;
        if is_unrestricted && wants(Setting::WorkingDirectory) {
            collector.grant_instructions();
            collector.grant_saved_output();
            collector.grant_other_worktrees();
        }
        if let Some(ring) = &context.ring {
            collector.add_ring(ring, &mut network)?;
        }
        if let Some(restrictions) = restrictions {
            restrictions.narrow(&mut collector.entries);
        }
        let files = FilePolicy::new(
            collector.entries,
            collector.links,
            protects,
            context.platform,
        );

        notes.extend(collector.notes);
        notes.extend(files.ceiling_notes());
        notes.extend(
            layers
                .iter()
                .filter(|layer| layer.source.is_managed())
                .flat_map(managed_grant_notes),
        );
        notes.sort();
        notes.dedup();
        let (missing_caches, redacted_files) =
            (collector.missing_caches, Secret(collector.redacted_files));
        let token_variables = npmrc::token_variables(&context);
        let calls = CallRules::new(rules_in_force(&layers));
        Ok(Self {
            context,
            layers,
            profiles,
            settings,
            files,
            calls,
            network,
            credentials,
            repository,
            missing_caches,
            redacted_files,
            notes,
            step: None,
            token_variables,
        })
    }

    /// The rules that count: all but the allow rules of managed sources.
    pub fn rules(&self) -> impl Iterator<Item = &Stated<Rule>> {
        rules_in_force(&self.layers)
    }

    /// The statement that refuses every shell call, if there is one.
    pub fn shell_denied(&self) -> Option<&Arc<Origin>> {
        self.layers
            .iter()
            .filter_map(|layer| layer.shell_denied.as_ref())
            .map(|denied| &denied.origin)
            .min()
    }

    /// The value of a size or a time.
    pub fn amount(&self, amount: Amount) -> ActiveAmount<'_> {
        // These are meant for a command. A client that hands its commands on would die of them.
        let is_exempt = matches!(amount, Amount::Memory | Amount::FileSize)
            && self.context.is_client_with_hook();
        let stated = self.layers.iter().flat_map(|layer| &layer.amounts);
        ActiveAmount::among(stated.filter(|_| !is_exempt), amount)
    }

    /// The ledger's `max_size` and `keep`, by the managed sources and the user's own file. All
    /// policies share one ledger, so a file that stands in for the user's has no say.
    pub fn ledger_retention(&self) -> Result<[u64; 2], PolicyError> {
        let own = crate::sources::user_layer(None, &self.context)?;
        let layers = self
            .layers
            .iter()
            .filter(|layer| layer.source.is_managed())
            .chain(&own);
        let stated = layers.flat_map(|layer| &layer.amounts);
        Ok([Amount::LedgerMaxSize, Amount::LedgerKeep]
            .map(|amount| ActiveAmount::among(stated.clone(), amount).value))
    }

    /// Whether anything may run outside the sandbox.
    pub fn may_use_host(&self) -> bool {
        self.settings.is_on(Setting::AllowBypass) && !self.context.is_unattended()
    }

    /// The `[agent.NAME]` tables of this client.
    pub fn agent_tables(&self, name: &str) -> impl Iterator<Item = &AgentTable> {
        let own = self
            .layers
            .iter()
            .filter(|layer| !layer.source.is_managed());
        let tables = own.flat_map(|layer| &layer.agents);
        tables
            .filter(move |table| table.origin.text.eq_ignore_ascii_case(name))
            .map(|table| &table.value)
    }

    /// The command of `approvals.notify`, if the user has set one. It may be empty.
    pub fn notifier(&self) -> Option<Vec<&str>> {
        let mut own = self
            .layers
            .iter()
            .filter(|layer| matches!(layer.source, Source::User(_) | Source::Inline));
        let words = own.find_map(|layer| layer.notify.as_ref())?;
        Some(words.iter().map(|word| &*word.origin.text).collect())
    }

    /// The variables that a confined command does not get.
    pub fn removed_variables(&self) -> Vec<OsString> {
        self.context
            .variables
            .keys()
            .filter(|name| self.removes_variable(name))
            .cloned()
            .collect()
    }

    /// Whether a confined command does not get this variable.
    pub fn removes_variable(&self, name: &OsStr) -> bool {
        let value = self.context.variables.get(name);
        value.is_some_and(|value| self.removes(name, value))
    }

    /// As `removes_variable`, for a variable that this process need not have.
    pub fn removes(&self, name: &OsStr, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        // A credential's secret may stand under a second name too. A short one could be there by chance.
        let holds_secret =
            active_credentials::sources(&self.layers).any(|(source, _)| match source {
                CredentialSource::Env(own) => {
                    let secret = self
                        .context
                        .variable(own)
                        .and_then(OsStr::to_str)
                        .unwrap_or_default()
                        .trim();
                    name == own.as_str() || (secret.len() >= 12 && value.contains(secret))
                }
                CredentialSource::File(_) | CredentialSource::Command(_) => false,
            });
        let name = name.to_string_lossy();
        let ring = self
            .context
            .ring
            .as_ref()
            .filter(|ring| ring.has_variable(&name));
        if let Some(ring) = ring {
            return holds_secret || !ring.is_outer || is_removed(&self.layers, &name, false);
        }
        let is_secret = is_secret_name(&name)
            || is_secret_value(&value)
            || self.token_variables.iter().any(|token| *token == name);
        holds_secret || is_removed(&self.layers, &name, is_secret)
    }

    /// What the command at hand may use the person's git and `gh` logins for.
    pub fn remote_access(&self) -> RemoteAccess {
        let mut access = RemoteAccess::default();
        self.layers
            .iter()
            .for_each(|layer| access.add(layer.remote.clone()));
        access
    }

    /// The entries of `git.protected_branches`, in every source.
    pub fn protected_branches(&self) -> impl Iterator<Item = &Arc<Origin>> {
        let lists = self
            .layers
            .iter()
            .filter_map(|layer| layer.protected_branches.as_ref());
        lists.flatten().map(|each| &each.origin)
    }

    /// Whether the remote's default branch is protected. Only the user's own list replaces that.
    pub fn protects_default_branch(&self) -> bool {
        let is_own = |layer: &&Layer| matches!(layer.source, Source::User(_) | Source::Inline);
        self.layers
            .iter()
            .filter(is_own)
            .all(|layer| layer.protected_branches.is_none())
    }

    /// Whether a list protects this reference, given by its full name. Letter case does not count,
    /// since a server's file system may ignore it.
    pub fn protects_branch(&self, reference: &str) -> bool {
        let reference = reference.to_lowercase();
        self.protected_branches().any(|entry| {
            let pattern = format!(
                "refs/heads/{}",
                entry.text.trim_start_matches("refs/heads/")
            )
            .to_lowercase();
            wild_matches(pattern.as_bytes(), reference.as_bytes())
        })
    }

    /// Whether `shell.trusted` names this program, in a source of the user's and in every managed
    /// one that has the list.
    pub fn trusts(&self, program: &str) -> bool {
        let lists = |managed| {
            self.layers
                .iter()
                .filter(move |layer| layer.source.is_managed() == managed)
                .filter_map(|layer| layer.trusted.as_ref())
        };
        let names = |list: &Vec<Stated<()>>| list.iter().any(|each| each.origin.text == program);
        lists(false).any(names) && lists(true).all(names)
    }

    /// The classifiers that are switched on. Any of them can deny.
    pub fn classifiers(&self) -> impl Iterator<Item = &Stated<Classifier>> {
        self.layers
            .iter()
            .filter_map(|layer| layer.classifier.as_ref())
            .filter(|each| each.value.deny_threshold < 1.0)
    }

    /// The declared operations, the user's first. The text of an origin is the name.
    pub fn operations(&self) -> Vec<&Stated<Operation>> {
        let own = self
            .layers
            .iter()
            .filter(|layer| !layer.source.is_managed());
        let mut all: Vec<_> = own.flat_map(|layer| &layer.operations).collect();
        all.sort_by_key(|each| &each.origin);
        all
    }

    /// A digest of all that the sources state. Their order, comments and layout do not change it.
    pub fn digest(&self) -> String {
        policy_digest(&self.layers, self.profiles.all())
    }
}

fn managed_grant_notes(layer: &Layer) -> impl Iterator<Item = Note> {
    let rules = layer
        .rules
        .iter()
        .filter(|rule| rule.value.verdict == Verdict::Allow)
        .map(|rule| &rule.origin);
    let grants = rules.chain(layer.pass_variables.iter().map(|variable| &variable.origin));
    let grants = grants.chain(layer.operations.iter().map(|operation| &operation.origin));
    let grants = grants.chain(layer.agents.iter().map(|table| &table.origin));
    grants.map(|origin| {
        origin.note(
            NoteId::Ignored,
            "is ignored: a managed source grants nothing.",
        )
    })
}

/// Whether a source lists the variable for removal, or it is a plain secret that the user does not
/// pass.
fn is_removed(layers: &[Layer], name: &str, is_secret: bool) -> bool {
    let lists = |patterns: &[Stated<()>]| {
        patterns
            .iter()
            .any(|pattern| wild_matches(pattern.origin.text.as_bytes(), name.as_bytes()))
    };
    let passed = || {
        layers
            .iter()
            .any(|layer| !layer.source.is_managed() && lists(&layer.pass_variables))
    };
    layers.iter().any(|layer| lists(&layer.remove_variables)) || (is_secret && !passed())
}

#[cfg(all(test, unix))]
mod tests;
