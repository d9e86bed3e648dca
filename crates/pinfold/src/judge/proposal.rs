//! Judges the call that a client is about to make, and builds the reply.

use std::path::Path;

use pinfold_engine::Recorded;
use pinfold_engine::approval::ExecToken;
use pinfold_engine::decision::ReasonId;
use pinfold_engine::policy::Options;
use pinfold_engine::request::tools::{Capability, capability};
use pinfold_engine::request::{Fact, Line, Request};
use pinfold_engine::resolve::host_search_path;
use pinfold_engine::session::parse_id;
use pinfold_engine::text::inert;
use pinfold_policy::{Profile, Target};
use pinfold_shell::Role;
use serde_json::Value;

use super::HookError;
use super::worktree;
use crate::args::warned;
use crate::clients::{Client, Proposal, Reply, ServerLock, search};
use crate::{Approver, Engine, Error, Evaluation, Nobody, Question, Run, Verdict};

/// A command that starts with this line asks for the access that the sandbox refused it, or is
/// expected to refuse.
const REQUEST_MARK: &str = "# pinfold: request";
/// As that one, and the question is whether to allow the line's package registries always. A
/// client's prompt has only yes and no, so "always" has to be a question of its own.
const ALWAYS_MARK: &str = "# pinfold: always";
/// The most of an explanation that goes into a model's context.
const MAX_REASON: usize = 1500;

struct HookContext<'a> {
    client: &'a Client,
    proposal: &'a Proposal,
    engine: Engine,
    has_approver: bool,
}

pub(super) fn judge(
    client: &Client,
    proposal: &mut Proposal,
    mut options: Options,
    approver: Option<&mut dyn Approver>,
) -> Result<Reply, HookError> {
    options.project = options.project.or(proposal.project.take());
    options.session = options
        .session
        .or(proposal.session.as_deref().map(parse_id).transpose()?);
    let context = options.context()?;
    let mut own_rules = None;
    if proposal.mcp.is_empty() && capability(&proposal.tool) == Some(Capability::Shell) {
        let rules = (client.own_rules)(&context);
        options.denies.clone_from(&rules.path_denies);
        own_rules = Some(rules);
        unwrap_line(proposal)?;
    }
    let engine = warned(Engine::open_in(context, &options, client.name)?);
    // A yes that comes by way of the outer ring could be the agent's own.
    proposal.can_ask &= engine.context().ring.is_none() && approver.is_none();
    let engine = engine.calling_person(!proposal.can_ask);
    let tmp_note = move_tmp_paths(proposal, &engine);
    let rewritten = proposal.rewritten.take();
    let hook = HookContext {
        client,
        proposal,
        engine,
        has_approver: approver.is_some(),
    };

    let evaluation = hook.evaluate();
    let mut guard = search::Guard::default();
    if evaluation.decision().verdict() != Verdict::Deny {
        guard = search::guard(
            client,
            proposal,
            hook.engine.policy().composed(),
            evaluation.request(),
        );
    }
    let own_rule = own_rules.and_then(|rules| rules.matching(evaluation.request()));
    let facts = [
        own_rule,
        worktree::left_by(evaluation.request()),
        hook.exemption(&evaluation),
    ]
    .into_iter()
    .flatten()
    .chain(guard.facts);
    let (input, note) = guard.skipping.unzip();
    pinfold_engine::undo::journal(hook.engine.context()).seal_abandoned(true);

    let (evaluation, input) = (evaluation.knowing(facts), input.or(rewritten));
    let reply = match approver {
        Some(approver) => hook.reply(&evaluation, input, approver),
        None => hook.reply(&evaluation, input, &mut Nobody),
    };
    proposal.note = note.or(tmp_note);
    reply
}

/// Sends a file tool's paths in `/tmp` to the session's folder. Returns a note for the model, if
/// any has moved.
fn move_tmp_paths(proposal: &mut Proposal, engine: &Engine) -> Option<String> {
    if !proposal.mcp.is_empty() || proposal.ignores_rewrite {
        return None;
    }
    let moved = |input: &Value| {
        let mut input = input.clone();
        engine
            .policy()
            .move_tmp_paths(&proposal.tool, proposal.cwd.as_deref(), &mut input);
        input
    };
    let input = moved(&proposal.input);
    if input == proposal.input {
        return None;
    }
    // The outer ring has the session's `/tmp` itself.
    if engine.context().ring.is_some() {
        proposal.input = input;
        return None;
    }
    proposal.rewritten = Some(moved(
        proposal.rewritten.as_ref().unwrap_or(&proposal.input),
    ));
    proposal.input = input;
    Some(format!(
        "This session's /tmp is kept in {}. If a tool does not find a file in /tmp, give it that path.",
        engine.context().session_tmp()?.display()
    ))
}

/// Takes off a wrapper that the model has typed, and the mark of a request.
fn unwrap_line(proposal: &mut Proposal) -> Result<(), HookError> {
    let sent = proposal.input["command"]
        .as_str()
        .ok_or(HookError::NoCommand)?;
    let line = ExecToken::unwrap(sent).unwrap_or_else(|| sent.into());
    let requested = line
        .trim_start()
        .split_once('\n')
        .filter(|(first, _)| [REQUEST_MARK, ALWAYS_MARK].contains(&first.trim()));
    proposal.asks_for_always = requested.is_some_and(|(first, _)| first.trim() == ALWAYS_MARK);
    proposal.expects_block |= requested.is_some();
    let line = requested.map_or(&*line, |(_, rest)| rest).to_owned();
    if line != sent {
        proposal.input["command"] = line.into();
        proposal.rewritten = Some(proposal.input.clone());
    }
    Ok(())
}

impl HookContext<'_> {
    /// A name that joins server and tool can be read in several ways. The client's settings tell
    /// which, or else the rules do, the strictest first.
    fn evaluate(&self) -> Evaluation {
        let (call, mcp) = (
            self.client.fields.call(self.proposal, self.engine.policy()),
            &self.proposal.mcp,
        );
        let servers = if mcp.len() > 1 {
            (self.client.servers)(self.engine.context())
        } else {
            Vec::new()
        };
        let is_known = |server: &str| {
            servers
                .iter()
                .any(|known| known.eq_ignore_ascii_case(server))
        };
        let knows_any = mcp.iter().any(|(server, _)| is_known(server));
        let readings = mcp
            .iter()
            .rev()
            .filter(|(server, _)| !knows_any || is_known(server));
        let rank = |(server, tool): &&(String, String)| {
            let evaluation = self.engine.evaluate(call.clone().of_server(server, tool));
            let decision = evaluation.decision();
            (knows_any || decision.rule().is_some(), decision.verdict())
        };
        self.engine.evaluate(match readings.max_by_key(rank) {
            Some((server, tool)) => call.of_server(server, tool),
            None => call,
        })
    }

    /// Why a call may need no question: it is about the client's own workings, or it is judged
    /// again further on.
    fn exemption(&self, evaluation: &Evaluation) -> Option<Fact> {
        if evaluation.decision().verdict() != Verdict::Ask {
            return None;
        }
        match evaluation.request() {
            Request::Other {
                server: Some(server),
                ..
            } if ServerLock::is_held(self.engine.context(), server) => Some(Fact::JudgedByServer),
            Request::Other {
                server: None, tool, ..
            } if self
                .client
                .exempt_tools
                .split_whitespace()
                .any(|name| name == tool.subject) =>
            {
                Some(Fact::ClientTool)
            }
            Request::Files(_, targets) => {
                let mut context = self.engine.context().clone();
                let moved = self
                    .engine
                    .context()
                    .ring
                    .iter()
                    .flat_map(|ring| &ring.moved);
                context
                    .variables
                    .extend(moved.map(|(name, place)| (name.into(), place.into())));
                let folders = (self.client.working_folders)(&context, self.proposal);
                let folders: Vec<Target> = folders
                    .iter()
                    .filter_map(|folder| Target::resolve(folder, "".as_ref()).ok())
                    .collect();
                let is_own =
                    |path: &Path| folders.iter().any(|folder| path.starts_with(folder.real()));
                let is_plain =
                    |target: &Target| is_own(target.real()) && target.git_part().is_none();
                targets
                    .iter()
                    .all(|target| is_plain(&target.subject))
                    .then_some(Fact::ClientFiles)
            }
            _ => None,
        }
    }

    /// `input`: what the call is to run with, if not what the model sent.
    fn reply(
        &self,
        evaluation: &Evaluation,
        input: Option<Value>,
        approver: &mut dyn Approver,
    ) -> Result<Reply, HookError> {
        // The approval is for the second time that the client shows this call.
        let asks_in_ring =
            self.engine.context().ring.is_some() && evaluation.decision().verdict() == Verdict::Ask;
        if self.proposal.is_sent_twice && (asks_in_ring || self.engine.is_approved(evaluation)) {
            return Ok(self.pass(evaluation, input));
        }
        let record = self.engine.record_decision(evaluation)?;
        let question = match self.engine.authorize_recorded(evaluation, record, approver) {
            Ok(_) => None,
            Err(Error::NeedsApproval(question)) if self.proposal.can_ask => {
                // After a yes, the client makes the call with no further word.
                self.engine.save_files(evaluation, record);
                Some(*question)
            }
            Err(Error::NeedsApproval(question)) => return self.keep_for_approval(&question),
            Err(denial @ (Error::Denied(_) | Error::Declined(_))) => {
                return Ok(Reply::Deny(short(denial.to_string())));
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(line) = self.line_to_wrap(evaluation) {
            return self.reply_with_wrapper(evaluation, line, record, question, approver);
        }
        #[cfg(target_os = "linux")]
        self.engine.widen_client(evaluation, record)?;
        let reply = match &question {
            Some(question) => self.ask_through_client(question, input)?,
            None => self.pass(evaluation, input),
        };
        if self.proposal.can_ask
            && let Some(call) = &self.proposal.id
        {
            self.engine
                .pending()
                .leave_to_client(call, question.as_ref())?;
        }
        Ok(reply)
    }

    /// `question`: the line's own, for a client that can ask it.
    fn reply_with_wrapper(
        &self,
        evaluation: &Evaluation,
        line: &Line,
        record: Recorded,
        question: Option<Question>,
        approver: &mut dyn Approver,
    ) -> Result<Reply, HookError> {
        let mut token = self.engine.token(evaluation);
        if question.is_none() {
            token.wider = self.engine.take_approved_retry(evaluation);
        }
        (token.asked, token.record) = (question, record.number);
        if token.wider.is_none()
            && self.proposal.expects_block
            && let Some(mut wider) = self.engine.expected_block(evaluation)
        {
            token.wider = Some(wider.clone());
            // The client asks once, so that prompt has to hold the line's own question too.
            wider.concerns.splice(
                ..0,
                token.asked.take().into_iter().flat_map(|own| own.concerns),
            );
            token.asked = Some(wider);
        }
        match (token.asked.clone(), self.proposal.can_ask) {
            (None, _) => Ok(self.pass(evaluation, Some(self.wrap(line, token)?))),
            (Some(question), true) => {
                token.asks_for_always = self.asks_for_always(&question);
                self.ask_through_client(&question, Some(self.wrap(line, token)?))
            }
            (Some(question), false) => match self.engine.ask(question, approver) {
                Ok(()) => Ok(self.pass(
                    evaluation,
                    Some(self.wrap(
                        line,
                        ExecToken {
                            asked: None,
                            ..token
                        },
                    )?),
                )),
                Err(Error::NeedsApproval(question)) => self.keep_for_approval(&question),
                Err(no @ Error::Declined(_)) => Ok(Reply::Deny(short(no.to_string()))),
                Err(error) => Err(error.into()),
            },
        }
    }

    fn pass(&self, evaluation: &Evaluation, input: Option<Value>) -> Reply {
        // A call that passes only because no rule covers it is left to the client's own
        // permissions.
        let has_no_rule = |id| matches!(id, ReasonId::ProfileAllows | ReasonId::ClientTool);
        let is_covered = !evaluation
            .decision()
            .reasons()
            .iter()
            .any(|reason| has_no_rule(reason.kind()));
        Reply::Pass {
            input,
            skips_prompt: is_covered && !self.proposal.keeps_prompt,
        }
    }

    fn ask_through_client(
        &self,
        question: &Question,
        input: Option<Value>,
    ) -> Result<Reply, HookError> {
        let (why, how) = (
            short(question.explanation()),
            self.engine.how_to_approve(question)?,
        );
        let (before, after) = if self.asks_for_always(question) {
            let saved = question.saved_by_always();
            (
                format!("Yes means ALWAYS: it saves {saved}. "),
                String::new(),
            )
        } else if question.registries.is_empty() {
            Default::default()
        } else {
            let offer = format!(
                " Yes holds once. For \"always for this project\", say no, and tell the agent: send it again under the line `{ALWAYS_MARK}`."
            );
            (String::new(), offer)
        };
        Ok(Reply::Ask {
            input,
            reason: format!("Pinfold: {before}{why}{after} If nobody can be asked here: {how}"),
        })
    }

    fn asks_for_always(&self, question: &Question) -> bool {
        self.proposal.asks_for_always && !question.registries.is_empty()
    }

    fn keep_for_approval(&self, question: &Question) -> Result<Reply, HookError> {
        let (why, how) = (
            short(question.explanation()),
            self.engine.how_to_approve(question)?,
        );
        Ok(Reply::Deny(format!(
            "Pinfold needs the person's approval, so this was not run. {why} {how}"
        )))
    }

    /// The call's command line, if Pinfold is to run it. Under `standard` that is so even on the
    /// host, where the wrapper judges it again and sets a safe `PATH`.
    fn line_to_wrap<'e>(&self, evaluation: &'e Evaluation) -> Option<&'e Line> {
        let Request::Shell(line) = evaluation.request() else {
            return None;
        };
        let is_standard = self
            .engine
            .policy()
            .composed()
            .profiles
            .has(Profile::Standard);
        let is_left_to_client = evaluation.decision().run() == Some(Run::Host)
            && !is_standard
            && self.engine.context().ring.is_none();
        if !line.has_sandbox || self.proposal.is_typed || is_left_to_client {
            None
        } else {
            Some(line)
        }
    }

    /// The call's input, with its line in the wrapper.
    fn wrap(&self, line: &Line, mut token: ExecToken) -> Result<Value, HookError> {
        let ring = self.engine.context().ring.as_ref();
        if self.proposal.can_ask
            || self.has_approver
            || ring.is_some_and(|ring| !ring.is_unattended)
        {
            token.how_to_ask = Some(format!(
                "send the same line again, with `{REQUEST_MARK}` as a line before it"
            ));
        }
        token.hands_back_folder = self.proposal.keeps_folder
            && line
                .effects
                .commands
                .iter()
                .any(|command| command.role == Role::ChangesFolder);
        let mut input = self.proposal.input.clone();
        input["command"] = token.wrap(self.program()?, self.engine.context())?.into();
        Ok(input)
    }

    /// Gemini CLI stops at a path that it has seen in some output, so it gets the bare name where
    /// that is safe.
    fn program(&self) -> Result<&str, HookError> {
        let binary = self
            .engine
            .context()
            .binary
            .as_deref()
            .ok_or(HookError::UnknownBinary)?;
        if self.client.name == "gemini" && self.is_found_by_name(binary) {
            return Ok("pinfold");
        }
        binary.to_str().ok_or(HookError::BinaryNotUtf8)
    }

    /// Whether `PATH` leads to this binary, past no folder in which the agent could put a program.
    fn is_found_by_name(&self, binary: &Path) -> bool {
        let given = self.engine.context().variable("PATH").unwrap_or_default();
        let fixed = host_search_path(self.engine.policy().composed());
        let both = std::env::split_paths(given).zip(std::env::split_paths(&fixed));
        let mut safe = both.take_while(|(one, other)| one == other);
        safe.find_map(|(folder, _)| folder.join("pinfold").canonicalize().ok())
            .is_some_and(|found| found == binary)
    }
}

fn short(text: String) -> String {
    let end = text.floor_char_boundary(MAX_REASON);
    inert(format_args!(
        "{}{}",
        &text[..end],
        if end < text.len() { "…" } else { "" }
    ))
}
