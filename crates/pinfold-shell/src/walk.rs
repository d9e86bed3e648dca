//! Walks a line's tree in the order in which the shell would run it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::argument::{Argument, Certainty, Stream};
use crate::concern::Concern;
use crate::effects::{Effects, Loss, Role, Touch};
use crate::limits::{MAX_COMMANDS, MAX_DEPTH, MAX_SIZE};
use crate::lower::parse;
use crate::machine::Machine;
use crate::remotes::Branch;
use crate::state::State;
use crate::syntax::{Node, Piece, Redirect, Simple, Word};

/// A loop over more words than this is walked once, with its variable unknown.
const MAX_UNROLLED: usize = 32;

/// The effects of `line`, run in the absolute folder `cwd`.
pub fn analyse(line: &str, cwd: &Path, machine: &dyn Machine) -> Effects {
    Walker::new(machine, cwd).analyse(line)
}

/// The state of one analysis. `expand`, `record` and `programs` add methods to it: they call back
/// into the walk, because words hold commands and commands run other commands.
pub(crate) struct Walker<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) effects: Effects,
    /// The state if the last command succeeded.
    pub(crate) state: State,
    /// The state if it failed, where that differs.
    pub(crate) on_failure: Option<State>,
    /// The index of the command at hand.
    pub(crate) command: Option<usize>,
    pub(crate) depth: usize,
    /// How many script files, or pieces of another language, are being read.
    pub(crate) script_depth: usize,
    /// The texts of the script files that are being read.
    pub(crate) open_scripts: Vec<String>,
    /// How many bytes variables and substitutions have expanded to.
    expanded: usize,
    /// Some command has changed which code later ones run, as by setting `PATH`.
    pub(crate) is_environment_altered: bool,
    /// What the line itself writes to files, where that is known.
    pub(crate) written: Vec<(PathBuf, Stream)>,
    /// The folders that the line itself makes.
    pub(crate) created_folders: Vec<PathBuf>,
    /// What the line moves, and to where.
    pub(crate) moved: Vec<(Loss, PathBuf)>,
    /// Whether every function seen so far is certainly defined. If not, a program of the same name
    /// may run instead.
    pub(crate) are_functions_certain: bool,
    /// The line has run `git add` or `git stash`, so a later discard can lose files that are
    /// untracked now.
    pub(crate) has_staged: bool,
    /// The branch that the line has moved to.
    pub(crate) branch: Branch,
    /// The name and address of each remote that the line adds.
    pub(crate) added_remotes: Vec<(String, String)>,
    /// The depth at which the text at hand starts.
    top_level: usize,
    steps: usize,
    functions: Vec<(String, Rc<Node>)>,
    call_stack: Vec<String>,
}

impl<'a> Walker<'a> {
    fn new(machine: &'a dyn Machine, cwd: &Path) -> Self {
        Self {
            machine,
            effects: Effects::default(),
            state: State::new(cwd),
            on_failure: None,
            command: None,
            depth: 0,
            script_depth: 0,
            open_scripts: Vec::new(),
            expanded: 0,
            is_environment_altered: false,
            written: Vec::new(),
            created_folders: Vec::new(),
            moved: Vec::new(),
            are_functions_certain: true,
            has_staged: false,
            branch: Branch::Unchanged,
            added_remotes: Vec::new(),
            top_level: 0,
            steps: 0,
            functions: Vec::new(),
            call_stack: Vec::new(),
        }
    }

    fn analyse(mut self, line: &str) -> Effects {
        self.run(&parse(line, 0), &Stream::Inherited);
        // What is moved into something that is then deleted, is deleted.
        for (source, destination) in std::mem::take(&mut self.moved) {
            let covers = |loss: &Loss| match loss {
                Loss::Files { path, .. } => {
                    destination.starts_with(path) || path.starts_with(&destination)
                }
                _ => false,
            };
            if self.effects.losses.iter().any(covers) {
                self.effects.losses.push(source);
            }
        }
        self.effects
    }

    /// Notes text that cannot be analysed. In a script file that is a reason to ask, and not to
    /// refuse the line.
    pub(crate) fn note_unanalysable(&mut self, concern: Concern) {
        self.effects.is_compound = true;
        self.note(if self.script_depth > 0 {
            Concern::UnreadScript
        } else {
            concern
        });
    }

    /// Counts one step against the limits, and tells whether the walk may go on.
    pub(crate) fn count_step(&mut self) -> bool {
        self.steps += 1;
        let is_within = self.depth <= 2 * MAX_DEPTH
            && self.steps <= 4 * MAX_COMMANDS
            && self.effects.commands.len() < MAX_COMMANDS;
        if !is_within {
            self.note_unanalysable(Concern::TooComplex);
        }
        is_within
    }

    /// Counts bytes of expanded text against the limit, and tells whether they fit.
    pub(crate) fn count_expansion(&mut self, size: usize) -> bool {
        self.expanded += size;
        let fits = self.expanded <= 8 * MAX_SIZE;
        if !fits {
            self.note_unanalysable(Concern::TooComplex);
        }
        fits
    }

    /// Walks shell code in the present shell, as `eval` does.
    pub(crate) fn run_text(&mut self, code: &str, input: &Stream) -> Stream {
        self.effects.is_compound = true;
        if !self.count_expansion(code.len()) {
            return Stream::Unknown;
        }
        // The functions of a script or of `sh -c` may be gone afterwards.
        let (outer, functions) = (
            std::mem::replace(&mut self.top_level, self.depth),
            self.functions.len(),
        );
        let output = self.run(&parse(code, self.depth / 2), input);
        self.top_level = outer;
        self.are_functions_certain &= self.functions.len() == functions;
        output
    }

    /// Does something in a subshell.
    pub(crate) fn in_subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (state, on_failure, command) =
            (self.state.clone(), self.on_failure.take(), self.command);
        let result = work(self);
        (self.state, self.on_failure, self.command) = (state, on_failure, command);
        result
    }

    pub(crate) fn substitute(&mut self, body: &Node) -> Stream {
        // `"$(cat <<'EOF' ... EOF)"` is how agents quote a message. It is only text.
        if let Node::Simple(Simple {
            assignments,
            words,
            redirects,
        }) = body
            && let ([], [word], [Redirect::Text(text)]) =
                (&assignments[..], &words[..], &redirects[..])
            && matches!(&word[..], [Piece::Bare(name)] if name == "cat" && self.functions.is_empty() && !self.is_environment_altered)
        {
            return Stream::Text(self.expand_one(text).into());
        }
        self.effects.is_compound = true;
        self.in_subshell(|walker| walker.run(body, &Stream::Inherited))
    }

    /// Merges the states after success and after failure, since the next command runs in both
    /// cases.
    fn merge_outcomes(&mut self) {
        if let Some(failed) = self.on_failure.take() {
            self.state.merge(failed);
        }
    }

    fn run(&mut self, node: &Node, input: &Stream) -> Stream {
        self.merge_outcomes();
        self.depth += 1;
        let output = if self.count_step() {
            self.run_node(node, input)
        } else {
            Stream::Unknown
        };
        self.depth -= 1;
        output
    }

    fn run_node(&mut self, node: &Node, input: &Stream) -> Stream {
        match node {
            Node::Simple(simple) => return self.simple(simple, input),
            Node::Chain(first, later) => return self.chain(first, later, input),
            Node::Subshell(body) => return self.in_subshell(|walker| walker.run(body, input)),
            Node::Pipeline(stages) => return self.pipeline(stages, input),
            Node::Sequence(parts) => parts.iter().for_each(|part| drop(self.run(part, input))),
            Node::Negated(body) => {
                self.run(body, input);
                self.merge_outcomes();
            }
            Node::Branches(bodies) => {
                self.effects.is_compound = true;
                let before = self.state.clone();
                bodies
                    .iter()
                    .for_each(|body| self.run_optional(before.clone(), body, input));
            }
            Node::Loop {
                variable,
                words,
                body,
            } => self.repeat(variable.as_deref(), words.as_deref(), body, input),
            Node::Function { name, body } => {
                self.effects.is_compound = true;
                self.are_functions_certain &= self.depth <= self.top_level + 2;
                self.functions.push((name.clone(), body.clone()));
            }
            Node::Redirected(body, redirects) => {
                self.command = None;
                let (input, _) = self.redirect(redirects, input);
                self.run(body, &input);
            }
            Node::Expansions(words) => drop(self.expand_all(words)),
            Node::Unanalysable(concern) => self.note_unanalysable(*concern),
        }
        Stream::Unknown
    }

    fn pipeline(&mut self, stages: &[Node], input: &Stream) -> Stream {
        let mut piped = input.clone();
        for stage in stages {
            let first = self.effects.commands.len();
            piped = match self.in_subshell(|walker| walker.run(stage, &piped)) {
                Stream::Inherited => Stream::Unknown,
                output => output,
            };
            // A stage has a shell of its own, so a `cd` that is all of it leads nowhere.
            if matches!(&self.effects.commands[first..], [only] if only.role == Role::ChangesFolder)
            {
                self.effects
                    .paths
                    .retain(|usage| usage.touch != Touch::Enter || usage.command != Some(first));
            }
        }
        piped
    }

    /// Walks a body that starts from `start`, and may not run at all.
    fn run_optional(&mut self, start: State, body: &Node, input: &Stream) {
        let otherwise = std::mem::replace(&mut self.state, start);
        self.run(body, input);
        self.merge_outcomes();
        self.state.merge(otherwise);
    }

    fn chain(&mut self, first: &Node, later: &[(bool, Node)], input: &Stream) -> Stream {
        let mut output = self.run(first, input);
        for (after_success, part) in later {
            let mut failed = self.on_failure.take().unwrap_or_else(|| self.state.clone());
            if *after_success {
                let is_silent =
                    matches!(&output, Stream::Text(text) if **text == Argument::known(""));
                let printed = self.run(part, input);
                output = if is_silent { printed } else { Stream::Unknown };
                failed.merge(self.on_failure.take().unwrap_or_else(|| self.state.clone()));
                self.on_failure = Some(failed);
            } else {
                self.run_optional(failed, part, input);
                output = Stream::Unknown;
            }
        }
        output
    }

    fn repeat(
        &mut self,
        variable: Option<&str>,
        words: Option<&[Word]>,
        body: &Node,
        input: &Stream,
    ) {
        self.effects.is_compound = true;
        let values = words
            .map(|words| self.expand_all(words))
            .filter(|values| (1..=MAX_UNROLLED).contains(&values.len()));
        for value in values.unwrap_or_else(|| vec![Argument::unknown()]) {
            if let Some(name) = variable {
                self.state.set(name, value.clone());
            }
            // A second round sees what the first has changed.
            for _ in 0..if value.certainty == Certainty::Known {
                1
            } else {
                3
            } {
                let before = self.state.clone();
                self.run_optional(before.clone(), body, input);
                if self.state.is_same(&before) {
                    break;
                }
            }
        }
    }

    /// Notes the redirects' paths. Returns the command's input, and the files that are given its
    /// output alone.
    fn redirect(&mut self, redirects: &[Redirect], input: &Stream) -> (Stream, Vec<Argument>) {
        let (mut input, mut outputs) = (input.clone(), Vec::new());
        for redirect in redirects {
            let (word, touch) = match redirect {
                Redirect::Text(text) => {
                    input = Stream::Text(self.expand_one(text).into());
                    continue;
                }
                Redirect::From(word) => (word, Touch::Read),
                Redirect::To(word) | Redirect::Append(word) => (word, Touch::Write),
            };
            for target in self.expand_all(std::slice::from_ref(word)) {
                self.touch_by_redirect(&target, touch);
                match touch {
                    Touch::Read => input = Stream::File(target.into()),
                    _ => outputs.push(target),
                }
            }
        }
        (input, outputs)
    }

    fn simple(&mut self, simple: &Simple, input: &Stream) -> Stream {
        let arguments = self.expand_all(&simple.words);
        let assigned: Vec<(&str, Argument)> = simple
            .assignments
            .iter()
            .map(|(name, value)| (name.as_str(), self.expand_one(value)))
            .collect();
        self.command = None;
        let (input, outputs) = self.redirect(&simple.redirects, input);
        // Writing a file is ordinary work. Emptying one, or putting an old version in its place,
        // only loses what it held.
        let words: Vec<&str> = arguments
            .iter()
            .take(3)
            .map(|argument| argument.text.as_str())
            .collect();
        let only_replaces = matches!(
            words[..],
            [] | [":" | "true"]
                | ["cat", "/dev/null"]
                | ["echo", "-n"]
                | ["printf", ""]
                | ["git", "show", _]
        );
        if only_replaces && matches!(simple.redirects[..], [Redirect::To(_)]) {
            self.effects.losses.extend(
                outputs
                    .iter()
                    .filter(|file| !file.is_unknown() && file.text != "/dev/null")
                    .flat_map(|file| self.losses_of(file))
                    .collect::<Vec<_>>(),
            );
        }
        let Some(name) = arguments.first() else {
            for (name, value) in assigned {
                self.is_environment_altered |= self.assign(name, value);
            }
            return Stream::text("");
        };
        let function = self
            .functions
            .iter()
            .rfind(|(known, _)| *known == name.text)
            .map(|(_, body)| body.clone());
        let output = match function {
            Some(body) => {
                if !self.are_functions_certain {
                    self.in_subshell(|walker| walker.start(&arguments, &input, true));
                }
                self.call(&body, &arguments, &input)
            }
            None if assigned.is_empty() => self.start(&arguments, &input, false),
            None => self.in_subshell(|walker| {
                let is_altered = assigned
                    .into_iter()
                    .fold(false, |is_altered, (name, value)| {
                        walker.assign(name, value) | is_altered
                    });
                walker.start(&arguments, &input, is_altered)
            }),
        };
        outputs
            .iter()
            .for_each(|file| self.remember_written(file, &output));
        if outputs.iter().all(|file| file.text == "/dev/null") && simple.redirects.len() <= 1 {
            output
        } else {
            Stream::Unknown
        }
    }

    fn call(&mut self, body: &Node, arguments: &[Argument], input: &Stream) -> Stream {
        let name = &arguments[0].text;
        if self.call_stack.contains(name) {
            if recurses_concurrently(body) {
                self.note(Concern::ForkBomb);
            }
            return Stream::Unknown;
        }
        self.call_stack.push(name.clone());
        let own_name = self
            .state
            .positional
            .as_deref()
            .and_then(<[_]>::first)
            .cloned()
            .unwrap_or_else(Argument::unknown);
        let outer = self.state.positional.replace(
            [own_name]
                .into_iter()
                .chain(arguments[1..].iter().cloned())
                .collect(),
        );
        let before = self.state.clone();
        let output = self.run(body, input);
        self.merge_outcomes();
        self.state.forget_changes_since(&before);
        self.state.positional = outer;
        self.call_stack.pop();
        output
    }
}

/// Whether a function that calls itself does so without waiting: in the background, or on both
/// sides of a pipe.
fn recurses_concurrently(body: &Node) -> bool {
    match body {
        Node::Subshell(_) | Node::Pipeline(_) => true,
        Node::Sequence(parts) => parts.len() <= 2 && parts.iter().any(recurses_concurrently),
        _ => false,
    }
}
