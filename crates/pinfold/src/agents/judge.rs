//! From what a client proposes to what it is told.

use std::path::Path;

use pinfold_policy::{Profile, Target};
use pinfold_shell::Role;
use serde_json::{Value, json};

use super::{Client, Presence, Proposal, Reply, search};
use crate::approval::{Admission, Case, Desk, Question, Ticket};
use crate::flags::{Common, Fallible, load, parse_id};
use crate::line::{Line, host_search_path};
use crate::resolved::Request;
use crate::terminal::inert;
use crate::tools::{Capability, capability};
use crate::{Call, Reason, Run, Verdict};

/// As a line's first line, it asks for what the sandbox refused to that line, or is expected to.
const REQUEST_MARK: &str = "# pinfold: request";
/// The most of an explanation that goes into a model's context.
const MAX_REASON: usize = 1500;

struct Hearing<'a> {
    client: &'a Client,
    proposal: &'a Proposal,
    desk: Desk,
}

pub(crate) fn judge(client: &Client, proposal: &mut Proposal, mut flags: Common) -> Fallible<Reply> {
    flags.project = flags.project.or(proposal.project.take());
    flags.session = flags.session.or(proposal.session.as_deref().map(parse_id).transpose()?);
    let is_shell = proposal.mcp.is_empty() && capability(&proposal.tool) == Some(Capability::Shell);
    let context = flags.context()?;
    let own_rules = if is_shell { (client.own_rules)(&context) } else { Default::default() };
    flags.denies.clone_from(&own_rules.path_denies);
    if is_shell {
        take_plain_line(proposal)?;
    }
    let policy = load(flags.peeking_amid(context)?)?;
    let hearing = Hearing { client, proposal, desk: Desk::of(flags.anchored()?, policy, client.name) };
    let mut case = hearing.weigh();
    own_rules.apply(&mut case);
    hearing.excuse(&mut case);
    hearing.weigh_other_reads(&mut case);
    let (input, skipped) = search::guard(client, proposal, &hearing.desk.policy.0, &mut case).unzip();
    let reply = hearing.conclude(case, input.or_else(|| proposal.rewritten.clone()));
    proposal.note = skipped;
    reply
}

/// Takes off a wrapper that the model has typed, and the mark of a request.
fn take_plain_line(proposal: &mut Proposal) -> Fallible<()> {
    let sent = proposal.input["command"].as_str().ok_or("the call has no `command`")?;
    let line = Ticket::unwrap(sent).unwrap_or_else(|| sent.into());
    let requested = line.trim_start().split_once('\n').filter(|(first, _)| first.trim() == REQUEST_MARK);
    proposal.expects_block |= requested.is_some();
    let line = requested.map_or(&*line, |(_, rest)| rest).to_owned();
    if line != sent {
        proposal.input["command"] = line.into();
        proposal.rewritten = Some(proposal.input.clone());
    }
    Ok(())
}

impl Hearing<'_> {
    /// A name that joins server and tool can be read in several ways. The client's settings tell which, or else the
    /// rules do, the strictest first.
    fn weigh(&self) -> Case {
        let (call, mcp) = (self.client.fields.call(self.proposal, &self.desk.policy.0), &self.proposal.mcp);
        let servers = if mcp.len() > 1 { (self.client.servers)(&self.desk.policy.0.context) } else { Vec::new() };
        let is_known = |server: &str| servers.iter().any(|known| known.eq_ignore_ascii_case(server));
        let knows_any = mcp.iter().any(|(server, _)| is_known(server));
        let readings = mcp.iter().rev().filter(|(server, _)| !knows_any || is_known(server));
        let cases = readings.map(|(server, tool)| {
            self.desk.weigh(Call { server: Some(server.clone()), tool: tool.clone(), ..call.clone() })
        });
        let strictest = cases.max_by_key(|case| (knows_any || case.decision.rule().is_some(), case.decision.verdict));
        strictest.unwrap_or_else(|| self.desk.weigh(call))
    }

    /// A call is judged as the reading of those files, if that is stricter.
    fn weigh_other_reads(&self, case: &mut Case) {
        if self.proposal.also_reads.is_empty() {
            return;
        }
        let paths: Vec<_> = self.proposal.also_reads.iter().map(|path| path.to_string_lossy()).collect();
        let reading = self.desk.weigh(Call::tool("read_files", json!({"paths": paths})));
        if reading.decision.verdict > case.decision.verdict {
            *case = reading;
        } else if reading.decision.verdict == Verdict::Ask {
            case.decision.reasons.extend(reading.decision.reasons);
        }
    }

    /// Lifts a question that is about the client's own workings, or that is put again further on.
    fn excuse(&self, case: &mut Case) {
        let (policy, decision) = (&self.desk.policy.0, &case.decision);
        if decision.verdict != Verdict::Ask {
            return;
        }
        let is_unruled = decision.rule().is_none() && policy.profiles.has(Profile::Standard);
        let excuse = match &case.resolved.0 {
            Request::Other { server: Some(server), .. } if Presence::is_beside_hook(&policy.context, server) => {
                Some(("judged-by-server", "Pinfold stands before this server too, and judges the call there."))
            }
            Request::Other { server: None, tool, .. }
                if is_unruled && self.client.passes.split_whitespace().any(|name| name == tool.subject) =>
            {
                Some(("client-tool", "The tool is part of the client's own workings."))
            }
            Request::Files(_, targets) if is_unruled => {
                let folders = (self.client.working_folders)(&policy.context, self.proposal);
                let folders: Vec<Target> =
                    folders.iter().filter_map(|folder| Target::resolve(folder, "".as_ref()).ok()).collect();
                let is_own = |path: &Path| folders.iter().any(|folder| path.starts_with(folder.real()));
                let is_plain = |target: &Target| is_own(target.real()) && target.git_part().is_none();
                targets
                    .iter()
                    .all(|target| is_plain(&target.subject))
                    .then_some(("client-files", "These are the client's own working files."))
            }
            _ => None,
        };
        match excuse {
            Some((id, text)) => {
                case.decision.reasons.clear();
                case.decision.lift(Reason::stated(id, text));
            }
            None if self.proposal.comes_again && self.desk.pending().is_approved(&self.desk.key(case)) => {
                case.approve()
            }
            None => {}
        }
    }

    fn conclude(&self, mut case: Case, input: Option<Value>) -> Fallible<Reply> {
        let (desk, proposal) = (&self.desk, self.proposal);
        let key = (case.decision.verdict == Verdict::Ask).then(|| desk.key(&case));
        let mut asked = match desk.admit(&mut case)? {
            Admission::Denied => {
                return Ok(Reply::Deny(short(format!("Pinfold denies this. {}", case.decision.explanation()))));
            }
            Admission::Asks(question) => key.clone().zip(Some(*question)),
            Admission::Allowed => None,
        };
        let is_covered =
            case.decision.reasons.iter().all(|reason| !["profile-allows", "client-tool"].contains(&reason.id()));
        let wrapped = match &case.resolved.0 {
            Request::Shell(line) if line.has_sandbox && !proposal.is_typed => Some(line),
            _ => None,
        };
        let wrapped =
            wrapped.filter(|_| case.decision.run() != Some(Run::Host) || desk.policy.0.profiles.has(Profile::Standard));
        let mut wider = None;
        if let Some(line) = wrapped.filter(|_| asked.is_none() || proposal.can_ask) {
            let retry = desk.retry_key(&line.text, &line.cwd);
            wider = asked.is_none().then(|| desk.pending().take(&retry)).flatten();
            if wider.is_none() && proposal.expects_block {
                wider = desk.pending().question(&retry).or_else(|| desk.expectation(&case));
                // The client asks once, so that prompt has to hold the line's own question too.
                if let Some(mut question) = wider.clone() {
                    question.concerns.splice(..0, asked.into_iter().flat_map(|(_, own)| own.concerns));
                    asked = Some((retry, question));
                }
            }
        }
        let reason =
            asked.as_ref().map(|(key, question)| explain(desk, key, question, proposal.can_ask)).transpose()?;
        if let Some(reason) = reason.clone().filter(|_| !proposal.can_ask) {
            return Ok(Reply::Deny(reason));
        }
        if let Some(call) = proposal.id.as_ref().filter(|_| proposal.can_ask && wrapped.is_none()) {
            desk.pending().leave_to_client(call, asked.as_ref().map(|(key, _)| &**key))?;
        }
        let ticket = Ticket { approved: key, wider, asked: asked.map(|(_, question)| question), ..Ticket::default() };
        let input = wrapped.map(|line| self.wrap(line, ticket)).transpose()?.or(input);
        Ok(match reason {
            Some(reason) => Reply::Ask { input, reason },
            None => Reply::Pass { input, is_vouched_for: is_covered && !proposal.keeps_prompt },
        })
    }

    /// The call's input, with its line in the wrapper.
    fn wrap(&self, line: &Line, ticket: Ticket) -> Fallible<Value> {
        let (desk, proposal) = (&self.desk, self.proposal);
        let ticket = Ticket {
            line: line.text.to_string(),
            flags: desk.flags.clone(),
            via: desk.via.clone(),
            how_to_ask: proposal
                .can_ask
                .then(|| format!("send the same line again, with `{REQUEST_MARK}` as a line before it")),
            hands_back_folder: proposal.keeps_folder
                && line.effects.commands.iter().any(|command| command.role == Role::Move),
            ..ticket
        };
        let mut input = proposal.input.clone();
        input["command"] = ticket.wrap(&self.program()?, &desk.policy.0.context)?.into();
        Ok(input)
    }

    /// Gemini CLI stops at a path that it has seen in some output. It gets the bare name if that leads here, past no
    /// folder in which the agent could put a program.
    fn program(&self) -> Fallible<String> {
        let policy = &self.desk.policy.0;
        let binary = policy.context.binary.as_deref().ok_or("Pinfold's own path is unknown")?;
        let by_name = || {
            let (given, fixed) = (policy.context.variable("PATH")?, host_search_path(policy));
            let safe =
                std::env::split_paths(given).zip(std::env::split_paths(&fixed)).take_while(|(one, other)| one == other);
            (safe.filter_map(|(folder, _)| folder.join("pinfold").canonicalize().ok()).next()? == binary)
                .then_some("pinfold")
        };
        let name = (self.client.name == "gemini").then(by_name).flatten();
        Ok(name.or(binary.to_str()).ok_or("Pinfold's own path is not UTF-8")?.into())
    }
}

fn explain(desk: &Desk, key: &str, question: &Question, can_ask: bool) -> Fallible<String> {
    let (how, why) = (desk.petition(key.into(), question)?, short(question.explanation()));
    Ok(match can_ask {
        true => format!("Pinfold: {why} If nobody can be asked here: {how}"),
        false => format!("Pinfold needs the person's approval, so this was not run. {why} {how}"),
    })
}

fn short(text: String) -> String {
    let end = text.floor_char_boundary(MAX_REASON);
    inert(format_args!("{}{}", &text[..end], if end < text.len() { "…" } else { "" }))
}
