//! What a preflight has found, for people and programs.

use pinfold_engine::text::inert;
use serde::Serialize;
use serde_json::Value;

use super::readiness::Finding;
use crate::Question;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    NeedsConfiguration,
    Ready,
    UnavailableOffline,
    Corrupt,
    Stale,
    Absent,
}

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    pub(crate) state: State,
    /// There is none while the project needs configuration.
    pub(crate) fingerprint: Option<String>,
    directory: String,
    pub(super) managers: Vec<&'static str>,
    pub(super) runtimes: Vec<Finding>,
    pub(super) checks: Vec<Finding>,
    pub(super) problems: Vec<String>,
    pub(super) steps: Vec<Value>,
}

impl Report {
    pub(super) fn new(root: &std::path::Path, problems: Vec<String>) -> Self {
        let (managers, runtimes, checks, steps) = Default::default();
        let (state, directory) = (State::NeedsConfiguration, root.display().to_string());
        Self {
            version: 1,
            state,
            fingerprint: None,
            directory,
            managers,
            runtimes,
            checks,
            problems,
            steps,
        }
    }

    fn step_lines(&self) -> Vec<String> {
        let list = |items: &Value| {
            let items: Vec<&str> = items
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .collect();
            if items.is_empty() {
                "none".into()
            } else {
                items.join(", ")
            }
        };
        let lines = self.steps.iter().zip(1..).flat_map(|(step, number)| {
            [
                format!("{number}. {}", step["command"].as_str().unwrap_or_default()),
                format!("   network: {}", list(&step["network"])),
                format!("   writes: {}", list(&step["writes"])),
            ]
            .into_iter()
            .chain(
                step["caution"]
                    .as_str()
                    .map(|caution| format!("   {caution}")),
            )
        });
        lines.map(inert).collect()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let state = serde_json::json!(self.state);
        let mut lines = vec![format!(
            "{}: {}",
            state.as_str().unwrap_or_default(),
            self.directory
        )];
        lines.extend(
            self.problems
                .iter()
                .map(|problem| format!("  problem: {problem}")),
        );
        lines.extend(self.runtimes.iter().chain(&self.checks).map(
            |Finding { name, ok, detail }| {
                let detail = detail.split_whitespace().collect::<Vec<_>>().join(" ");
                format!(
                    "  {} {name}{}{detail}",
                    if *ok { "ok     " } else { "missing" },
                    if detail.is_empty() { "" } else { ": " }
                )
            },
        ));
        if self.state != State::Ready {
            lines.extend(self.step_lines());
        }
        lines.extend(
            self.fingerprint
                .iter()
                .map(|fingerprint| format!("fingerprint: {fingerprint}")),
        );
        lines
    }

    /// The engine's question, in terms of the plan. It offers no answer that lasts.
    pub(super) fn question(&self, mut question: Question) -> Question {
        let commands: Vec<&str> = self
            .steps
            .iter()
            .filter_map(|step| step["command"].as_str())
            .collect();
        question.kind = crate::QuestionKind::Prepare;
        question.title = "prepare this project?".into();
        question.subject = inert(format_args!("prepare {}", self.directory));
        question.content = self.step_lines().join("\n");
        question.concerns = vec![format!(
            "It would run in the sandbox: {}. A yes holds once, and only while the inputs stay as they are.",
            commands.join("; ")
        )];
        question.rules.clear();
        question.registries.clear();
        question
    }
}
