//! `pinfold check`.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use clap::Args;
use pinfold_engine::call::{next_line, parse_call};
use pinfold_engine::outcome::advice;

use super::error::Exit;
use crate::args::Common;
use crate::policy_report::warn_of_mistakes;
use crate::terminal::say;
use crate::{Call, Decision, Engine, Policy, Resolved, Verdict};

#[derive(Args)]
pub(crate) struct Check {
    /// What the call does
    #[arg(value_parser = ["read", "write", "edit", "shell", "url", "mcp", "tool"], required_unless_present = "batch", requires = "subject")]
    kind: Option<String>,
    /// The path, command line, address, SERVER/TOOL or tool name
    subject: Option<String>,
    /// Read JSON Lines of calls, and print one decision a line
    #[arg(long, conflicts_with = "kind")]
    batch: bool,
    /// Print the decision as JSON
    #[arg(long)]
    json: bool,
    /// Decide as on a machine that has a sandbox, or has none
    #[arg(long, value_name = "yes|no", value_parser = ["yes", "no"], hide_possible_values = true)]
    assume_sandbox: Option<String>,
    #[command(flatten)]
    common: Common,
}

impl Check {
    pub(crate) fn run(self) -> Exit {
        let mut policy = super::in_force::policy(&self.common, Vec::new())?;
        if let Some(has) = &self.assume_sandbox {
            policy = policy.assume_sandbox(has == "yes");
        }
        warn_of_mistakes(policy.composed());
        let engine = Engine::of(self.common.options(), policy, "check");
        let cwd = std::env::current_dir()?;
        let (Some(kind), Some(subject)) = (&self.kind, &self.subject) else {
            return Ok(batch(&engine, &cwd).map(|()| 0)?);
        };
        let call = Call::of_kind(kind, subject).in_folder(cwd);
        let evaluation = engine.evaluate(engine.policy().with_tmp_moved(call));
        let decision = evaluation.decision();
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string(&decision)?)?;
        } else {
            explain(decision, engine.policy())?;
        }
        Ok(match decision.verdict() {
            Verdict::Allow => 0,
            Verdict::Deny => 1,
            Verdict::Ask => 3,
        })
    }
}

fn explain(decision: &Decision, policy: &Policy) -> io::Result<()> {
    match decision
        .run()
        .filter(|_| decision.verdict() != Verdict::Deny)
    {
        Some(run) => say(format_args!(
            "{} ({})",
            decision.verdict(),
            serde_json::to_value(run)?.as_str().unwrap_or_default()
        )),
        None => say(decision.verdict()),
    }?;
    for reason in decision.reasons() {
        say(format_args!("  {reason}"))?;
        advice::for_reason(reason, policy.composed())
            .map_or(Ok(()), |step| say(format_args!("  {step}")))?;
    }
    Ok(())
}

/// Answers every line, in order. A caller may wait for each answer before it sends the next line.
fn batch(engine: &Engine, cwd: &Path) -> io::Result<()> {
    let (mut input, mut output) = (
        BufReader::new(io::stdin().lock()),
        BufWriter::new(io::stdout().lock()),
    );
    while let Some(line) = next_line(&mut input)? {
        let call = parse_call::<Call>(&line);
        drop(line);
        match call {
            Ok(call) => {
                let folder = cwd.join(engine.context().expand_home(call.folder().unwrap_or(cwd)));
                serde_json::to_writer(
                    &mut output,
                    engine
                        .evaluate(engine.policy().with_tmp_moved(call.in_folder(folder)))
                        .decision(),
                )?;
            }
            Err(cause) => {
                let unusable = Resolved::invalid(&format!("The line is not a call: {cause}."));
                serde_json::to_writer(&mut output, &engine.policy().decide_resolved(&unusable))?;
            }
        }
        output.write_all(b"\n")?;
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
    }
    output.flush()
}
