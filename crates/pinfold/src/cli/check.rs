//! `pinfold check`.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use clap::Args;

use super::{Common, Exit, advice, load, review};
use crate::call::{MAX_CALL, parse_object};
use crate::terminal::say;
use crate::{Call, Code, Decision, Policy, Verdict};

#[derive(Args)]
pub(super) struct Check {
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
    pub(super) fn run(self) -> Exit {
        let policy = self
            .assume_sandbox
            .iter()
            .fold(load(self.common.peeking()?)?, |policy, has| policy.assume_sandbox(has == "yes"));
        review::warn_of_mistakes(&policy.0);
        let cwd = std::env::current_dir()?;
        let (Some(kind), Some(subject)) = (&self.kind, &self.subject) else {
            return Ok(batch(&policy, &cwd).map(|()| 0)?);
        };
        let decision = policy.decide(&Call::of_kind(kind, subject).in_folder(cwd));
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string(&decision)?)?;
        } else {
            explain(&decision, &policy)?;
        }
        Ok(match decision.verdict() {
            Verdict::Allow => 0,
            Verdict::Deny => 1,
            Verdict::Ask => 3,
        })
    }
}

fn explain(decision: &Decision, policy: &Policy) -> io::Result<()> {
    match decision.run().filter(|_| decision.verdict() != Verdict::Deny) {
        Some(run) => {
            say(format_args!("{} ({})", decision.verdict(), serde_json::to_value(run)?.as_str().unwrap_or_default()))
        }
        None => say(decision.verdict()),
    }?;
    for reason in decision.reasons() {
        say(format_args!("  {reason}"))?;
        advice::for_reason(reason, &policy.0).map_or(Ok(()), |step| say(format_args!("  {step}")))?;
    }
    Ok(())
}

/// Answers every line, in order. A caller may wait for each answer before it sends the next line.
fn batch(policy: &Policy, cwd: &Path) -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
    let mut line = Vec::new();
    while input.by_ref().take(MAX_CALL as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        let call = if line.len() > MAX_CALL && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err("it is longer than 16 MiB".to_owned())
        } else {
            parse_object::<Call>(&line)
        };
        let decision = match call {
            Ok(call) => policy.decide(&Call {
                cwd: Some(cwd.join(policy.0.context.expand_home(call.cwd.as_deref().unwrap_or(cwd)))),
                ..call
            }),
            Err(cause) => crate::decide::unusable(
                &policy.0,
                Code::InvalidCall,
                format!("The line is not a call: {cause}.").into(),
            ),
        };
        serde_json::to_writer(&mut output, &decision)?;
        output.write_all(b"\n")?;
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
    }
    output.flush()
}
