//! Makes a checkout ready for work: a read-only preflight, one approval, then each step in the
//! sandbox.

mod confined;
mod declaration;
mod detect;
mod error;
mod managers;
mod plan;
mod readiness;
mod report;
mod tree;
mod versions;

use std::path::Path;

use pinfold_engine::request::Fact;
use pinfold_engine::state::Records;
use pinfold_engine::text::command_line;
use pinfold_policy::{PreparedCache, hash_of};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::confined::Runner;
use self::declaration::Declaration;
use self::detect::Choice;
pub(crate) use self::error::PrepareError;
use self::error::Result;
use self::plan::{Plan, Step, inputs_digest};
use self::readiness::Readiness;
pub(crate) use self::report::{Report, State};
use self::tree::{Problem, Tree};
use crate::progress::Observer;
use crate::{Approver, Call, Code, Engine, Error, Stop, Verdict};

const STAMP: &str = "stamp";

pub(crate) struct Request<'a> {
    pub(crate) engine: &'a Engine,
    /// The project's own folder, or one beneath it.
    pub(crate) directory: &'a Path,
    pub(crate) is_offline: bool,
    pub(crate) observer: &'a dyn Observer,
}

/// A hash of the inputs and the environment of the last finished preparation.
#[derive(Serialize, Deserialize, PartialEq)]
struct Stamp {
    digest: String,
}

/// What a project's files say.
struct Project {
    choices: Vec<Choice>,
    declaration: Declaration,
    inputs: String,
}

impl Project {
    fn read(tree: &Tree<'_>) -> Result<Self, Problem> {
        let declaration = Declaration::read(tree)?;
        let choices = detect::choose(tree, declaration.as_ref())?;
        let declaration = declaration.unwrap_or_default();
        // What was parsed is in the hash too, so that a file that changes between the two readings
        // is noticed.
        let parsed = json!([
            declaration.invocations().collect::<Vec<_>>(),
            inputs_digest(tree, &choices, &declaration)?
        ]);
        Ok(Self {
            inputs: hash_of(parsed.to_string().as_bytes()),
            choices,
            declaration,
        })
    }

    fn stamp(&self, readiness: &Readiness) -> Stamp {
        Stamp {
            digest: hash_of(
                json!([self.inputs, readiness.environment])
                    .to_string()
                    .as_bytes(),
            ),
        }
    }
}

impl Request<'_> {
    fn tree(&self) -> Result<Tree<'_>> {
        if !pinfold_sandbox::is_available() {
            return Err(PrepareError::NoSandbox);
        }
        let policy = self.engine.policy().composed();
        let project = &policy.context.project;
        let root = match pinfold_policy::real_path(&project.join(self.directory)) {
            Ok(root) if root.is_dir() && root.starts_with(project) => root,
            _ => {
                return Err(PrepareError::NotInProject {
                    directory: self.directory.into(),
                    project: project.clone(),
                });
            }
        };
        self.require(&Call::read(&root))?;
        Ok(Tree { root, policy })
    }

    fn require(&self, call: &Call) -> Result<()> {
        let decision = self.engine.policy().decide(call);
        if decision.verdict() == Verdict::Allow {
            Ok(())
        } else {
            Err(PrepareError::Denied(decision.explanation()))
        }
    }

    /// A deny rule stops any command. A command that the project declares is also stopped by the
    /// policy's defaults.
    fn denial(&self, root: &Path, words: &[String], is_declared: bool) -> Option<Problem> {
        let policy = self.engine.policy();
        let decision = policy
            .decide_resolved(&policy.resolve(&Call::shell(&command_line(words)).in_folder(root)));
        let is_denied = matches!(decision.code(), Code::RuleDenied | Code::ShellScopeDenied)
            || (is_declared
                && decision.verdict() == Verdict::Deny
                && decision.code() != Code::HostForbidden);
        is_denied.then(|| {
            format!(
                "The policy denies `{}`. {}",
                command_line(words),
                decision.explanation()
            )
        })
    }

    fn runner<'a>(&'a self, tree: &'a Tree<'_>, project: &Project) -> Runner<'a> {
        let managers = project
            .choices
            .iter()
            .map(|choice| choice.manager)
            .collect();
        Runner {
            engine: self.engine,
            root: &tree.root,
            managers,
            observer: self.observer,
        }
    }

    fn records(&self) -> Records {
        Records::of(self.engine.context(), PreparedCache::FOLDER)
    }

    pub(crate) fn preflight(&self) -> Result<Report> {
        Ok(self.inspect(&self.tree()?)?.0)
    }

    fn inspect(&self, tree: &Tree<'_>) -> Result<(Report, Option<(Project, Plan)>)> {
        let root = &tree.root;
        let project = match Project::read(tree) {
            Ok(project) => project,
            Err(problem) => return Ok((Report::new(root, vec![problem]), None)),
        };
        let own = project.choices.iter().map(|Choice { manager, .. }| {
            (
                plan::words(manager.program)
                    .chain(plan::words(manager.install))
                    .collect(),
                false,
            )
        });
        let commands = project
            .declaration
            .invocations()
            .map(|each| (each.words(), true))
            .chain(own);
        let denials: Vec<_> = commands
            .filter_map(|(words, is_declared)| self.denial(root, &words, is_declared))
            .collect();
        if !denials.is_empty() {
            return Ok((Report::new(root, denials), None));
        }
        let runner = self.runner(tree, &project);
        let plan = Plan::of(
            &runner,
            &project.choices,
            &project.declaration,
            &project.inputs,
        )?;
        let readiness = Readiness::of(&runner, tree, &project.choices, &project.declaration)?;
        let has_empty_cache = |manager: &&managers::Manager| {
            !runner
                .context()
                .cache_folder()
                .join(manager.name)
                .read_dir()
                .is_ok_and(|mut all| all.next().is_some())
        };
        let stamp = self
            .records()
            .read::<Stamp>(&PreparedCache::name(root, STAMP));
        let is_current = matches!(&stamp, Ok(Some(stamp)) if *stamp == project.stamp(&readiness));
        let mut report = Report::new(root, plan.unmet.clone());
        report.state = match stamp {
            _ if (is_current || plan.steps.is_empty()) && readiness.faults().next().is_none() => {
                State::Ready
            }
            _ if self.is_offline && runner.managers.iter().any(has_empty_cache) => {
                State::UnavailableOffline
            }
            Ok(None) => State::Absent,
            Ok(Some(_)) if !is_current => State::Stale,
            _ => State::Corrupt,
        };
        report.fingerprint = Some(plan.fingerprint.clone());
        report.managers = runner.managers.iter().map(|manager| manager.name).collect();
        report.steps = plan
            .steps
            .iter()
            .map(|step| step.describe(&runner, self.is_offline))
            .collect();
        (report.runtimes, report.checks) = (readiness.runtimes, readiness.checks);
        Ok((report, Some((project, plan))))
    }

    /// Prepares the project if its plan is the `expected` one and the approver says yes to it.
    pub(crate) fn prepare(
        &self,
        expected: Option<&str>,
        approver: &mut dyn Approver,
    ) -> Result<Report> {
        let tree = self.tree()?;
        let (mut report, inspected) = self.inspect(&tree)?;
        let Some((project, plan)) = inspected else {
            return Err(PrepareError::NeedsConfiguration(report.problems.join(" ")));
        };
        if expected.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&plan.fingerprint))
        {
            return Err(PrepareError::WrongFingerprint);
        }
        if report.state == State::Ready {
            self.record_caches(&tree, &project)?;
            return Ok(report);
        }
        let runtimes = report
            .runtimes
            .iter()
            .filter(|runtime| !runtime.ok)
            .map(|runtime| &runtime.detail);
        if let Some(unmet) = plan.unmet.iter().chain(runtimes).next() {
            return Err(PrepareError::NeedsConfiguration(unmet.clone()));
        }
        self.require(&Call::write(tree.root.join("new")))?;
        self.obtain_approval(&report, &plan.fingerprint, approver)?;

        let (records, runner) = (self.records(), self.runner(&tree, &project));
        let lock = records.open(&PreparedCache::name(&tree.root, "lock"))?;
        lock.try_lock().map_err(|_| PrepareError::AlreadyRunning)?;
        let is_unchanged = || match Project::read(&tree) {
            Ok(now) if now.inputs == project.inputs => Ok(()),
            _ => Err(PrepareError::InputsChanged),
        };
        for (step, number) in plan.steps.iter().zip(1..) {
            is_unchanged()?;
            records.remove(&PreparedCache::name(&tree.root, STAMP));
            self.observer.note(&format!(
                "[{number}/{}] {}",
                plan.steps.len(),
                command_line(&step.words(self.is_offline))
            ));
            self.perform(&runner, step)?;
        }
        let readiness = Readiness::of(&runner, &tree, &project.choices, &project.declaration)?;
        is_unchanged()?;
        if let Some(fault) = readiness.faults().next() {
            return Err(PrepareError::CheckFailed(fault));
        }
        records.replace(
            &PreparedCache::name(&tree.root, STAMP),
            &project.stamp(&readiness),
        )?;
        self.record_caches(&tree, &project)?;
        (report.state, report.checks) = (State::Ready, readiness.checks);
        Ok(report)
    }

    fn obtain_approval(
        &self,
        report: &Report,
        fingerprint: &str,
        approver: &mut dyn Approver,
    ) -> Result<()> {
        let call = Call::tool(
            "prepare_worktree",
            json!({"fingerprint": fingerprint, "offline": self.is_offline}),
        );
        let evaluation = self.engine.evaluate(call).knowing([Fact::Preparation]);
        let asked = match self.engine.authorize(&evaluation, &mut crate::Nobody) {
            Err(Error::NeedsApproval(question)) => {
                self.engine.ask(report.question(*question), approver)
            }
            authorized => authorized.map(drop),
        };
        asked.map_err(|error| match error {
            Error::Denied(decision) => PrepareError::Denied(decision.explanation()),
            Error::Declined(question) => PrepareError::Declined(question),
            Error::NeedsApproval(question) => PrepareError::NeedsApproval {
                question,
                fingerprint: fingerprint.into(),
            },
            error => error.into(),
        })
    }

    fn perform(&self, runner: &Runner<'_>, step: &Step) -> Result<()> {
        let (outcome, output) = step.run(runner, self.is_offline)?;
        let what = match outcome.status() {
            0 => return Ok(()),
            _ if outcome.stopped() == Some(Stop::TimedOut) => {
                "took more than an hour, and was ended."
            }
            _ if outcome.stopped().is_some() => "was cancelled.",
            126 | 127 => "could not run a program. Install it, and put it on PATH.",
            _ if self.is_offline => {
                "failed. If it lacks a package, prepare once with the network to fill the caches."
            }
            status if step.caches.contains(&managers::BUILD_HOME) => &format!(
                "failed with status {status}. If a host was blocked, add it to network.allow."
            ),
            _ => {
                "failed. If the lockfile is out of date, update it; if a host was blocked, add it to network.allow."
            }
        };
        Err(PrepareError::StepFailed {
            command: command_line(&step.words(self.is_offline)),
            cause: what.into(),
            output,
        })
    }

    /// Tells later commands, here and in the project above, which managed caches hold their
    /// dependencies.
    fn record_caches(&self, tree: &Tree<'_>, project: &Project) -> Result<()> {
        let context = &tree.policy.context;
        let has_fetched = context.cache_folder().join("corepack/v1").is_dir();
        for Choice {
            manager,
            lockfile,
            pin,
            ..
        } in &project.choices
        {
            let by_corepack = manager.in_corepack && pin.is_some() && has_fetched;
            for cache in [manager.name]
                .into_iter()
                .chain(by_corepack.then_some("corepack"))
            {
                let record = PreparedCache::of(tree.root.join(lockfile));
                for folder in [&tree.root, &context.project] {
                    self.records()
                        .replace(&PreparedCache::name(folder, cache), &record)?;
                }
            }
        }
        Ok(())
    }
}
