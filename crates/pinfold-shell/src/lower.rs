//! From the parser's statements to our own tree.

use ::shuck_ast as ast;
use shuck_parser::parser::Parser;

use crate::concern::Concern;
use crate::limits::{MAX_COMMANDS, MAX_DEPTH, MAX_SIZE};
use crate::syntax::{Node, Piece, Redirect, Simple, Word};

/// The parser's steps: a few for each command.
const FUEL: usize = 2 * MAX_COMMANDS;

/// Lowers the statements of one source text.
#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub(crate) source: &'a str,
    pub(crate) depth: usize,
}

/// Whether the parser takes this text. It does nothing else, and is what the analysis is measured
/// against.
pub fn parses(source: &str) -> bool {
    Parser::with_fuel(source, FUEL).parse().is_ok()
}

/// The parser's time grows steeply with nested expansions, so they are counted first. Text that
/// only looks nested, in a quotation, is given a wide margin.
fn nests_too_deeply(source: &str) -> bool {
    let (mut open, mut previous) = (Vec::new(), 0);
    let mut depth = 0;
    source.bytes().any(|byte| {
        match (std::mem::replace(&mut previous, byte), byte) {
            (before, b'(' | b'{') => {
                let expands = matches!(before, b'$' | b'<' | b'>');
                open.push(expands);
                depth += usize::from(expands);
            }
            (_, b')' | b'}') => depth -= usize::from(open.pop() == Some(true)),
            _ => {}
        }
        depth > MAX_DEPTH || open.len() > 32 * MAX_DEPTH
    })
}

pub(crate) fn parse(source: &str, depth: usize) -> Node {
    if source.len() > MAX_SIZE || depth > MAX_DEPTH || nests_too_deeply(source) {
        return Node::Unanalysable(Concern::TooComplex);
    }
    let parsed = Parser::with_fuel(source, FUEL).parse();
    if parsed.is_ok() && !source.contains('\0') {
        return Lowering { source, depth }.sequence(&parsed.file.body);
    }
    let cause = parsed
        .terminal_error
        .map(|error| error.to_string())
        .unwrap_or_default();
    Node::Unanalysable(if cause.contains("fuel") || cause.contains("too deep") {
        Concern::TooComplex
    } else {
        Concern::Unparsed
    })
}

impl Lowering<'_> {
    fn sequence(self, statements: &ast::StmtSeq) -> Node {
        match statements.as_slice() {
            [only] => self.statement(only),
            all => Node::Sequence(
                all.iter()
                    .map(|statement| self.statement(statement))
                    .collect(),
            ),
        }
    }

    fn statement(self, statement: &ast::Stmt) -> Node {
        let redirects: Vec<Redirect> = statement
            .redirects
            .iter()
            .filter_map(|redirect| self.redirect(redirect))
            .collect();
        let mut node = match self.command(&statement.command) {
            Node::Simple(simple) => Node::Simple(Simple {
                redirects,
                ..simple
            }),
            node if redirects.is_empty() => node,
            node => Node::Redirected(Box::new(node), redirects),
        };
        if statement.negated {
            node = Node::Negated(Box::new(node));
        }
        match statement.terminator {
            Some(ast::StmtTerminator::Background(_)) => Node::Subshell(Box::new(node)),
            _ => node,
        }
    }

    fn command(self, command: &ast::Command) -> Node {
        let deeper = Self {
            depth: self.depth + 1,
            ..self
        };
        match command {
            _ if self.depth > MAX_DEPTH => Node::Unanalysable(Concern::TooComplex),
            ast::Command::Simple(simple) => {
                let words = std::iter::once(&simple.name)
                    .chain(&simple.args)
                    .filter(|word| !word.span.slice(self.source).is_empty());
                self.simple(
                    &simple.assignments,
                    words.map(|word| self.word(word)).collect(),
                )
            }
            ast::Command::Builtin(builtin) => {
                let (name, span) = match builtin {
                    ast::BuiltinCommand::Break(command) => (":", command.span),
                    ast::BuiltinCommand::Continue(command) => (":", command.span),
                    ast::BuiltinCommand::Return(command) => (":", command.span),
                    ast::BuiltinCommand::Exit(command) => ("exit", command.span),
                };
                let inside = self.commands_in(span.slice(self.source));
                let mut words = vec![vec![Piece::Bare(name.into())]];
                if !inside.is_empty() {
                    words.push(vec![Piece::Opaque(inside)]);
                }
                self.simple(&[], words)
            }
            ast::Command::Decl(declaration) => self.declaration(declaration),
            ast::Command::Binary(binary) => deeper.binary(binary),
            ast::Command::Compound(compound) => deeper.compound(compound),
            ast::Command::Function(function) => {
                let name = function
                    .header
                    .entries
                    .first()
                    .map(|entry| entry.word.span.slice(self.source))
                    .unwrap_or_default();
                Node::Function {
                    name: name.into(),
                    body: deeper.statement(&function.body).into(),
                }
            }
            ast::Command::AnonymousFunction(_) => Node::Unanalysable(Concern::Unparsed),
        }
    }

    fn simple(self, assignments: &[ast::Assignment], words: Vec<Word>) -> Node {
        let assignments = assignments
            .iter()
            .map(|assignment| self.assignment(assignment))
            .collect();
        Node::Simple(Simple {
            assignments,
            words,
            redirects: Vec::new(),
        })
    }

    fn assignment(self, assignment: &ast::Assignment) -> (String, Word) {
        let value = match &assignment.value {
            ast::AssignmentValue::Scalar(word)
                if !assignment.append && assignment.target.subscript.is_none() =>
            {
                self.word(word)
            }
            _ => vec![self.opaque(assignment.span)],
        };
        (assignment.target.name.to_string(), value)
    }

    /// `export A=b` and its kin assign, and do nothing else that matters here.
    fn declaration(self, declaration: &ast::DeclClause) -> Node {
        // With `-n`, a name comes to stand for another variable.
        let is_reference = |operand: &_| matches!(operand, ast::DeclOperand::Flag(flag) if flag.span.slice(self.source).contains('n'));
        let refers = declaration.operands.iter().any(is_reference);
        let operands = declaration.operands.iter().map(|operand| match operand {
            ast::DeclOperand::Assignment(assignment) if refers => {
                let names = [
                    assignment.target.name.as_str(),
                    assignment
                        .span
                        .slice(self.source)
                        .rsplit('=')
                        .next()
                        .unwrap_or_default(),
                ];
                Node::Expansions(vec![
                    names
                        .into_iter()
                        .map(|name| Piece::Assigning(name.into()))
                        .chain([self.opaque(assignment.span)])
                        .collect(),
                ])
            }
            ast::DeclOperand::Assignment(assignment) => {
                self.simple(std::slice::from_ref(assignment), Vec::new())
            }
            ast::DeclOperand::Flag(word) | ast::DeclOperand::Dynamic(word) => {
                Node::Expansions(vec![self.word(word)])
            }
            ast::DeclOperand::Name(name) => Node::Expansions(vec![vec![self.opaque(name.span)]]),
        });
        Node::Sequence(
            [self.simple(&declaration.assignments, Vec::new())]
                .into_iter()
                .chain(operands)
                .collect(),
        )
    }

    /// Long chains nest to the left, and are flattened without recursion.
    fn binary(self, mut binary: &ast::BinaryCommand) -> Node {
        let is_pipe = |binary: &ast::BinaryCommand| {
            matches!(binary.op, ast::BinaryOp::Pipe | ast::BinaryOp::PipeAll)
        };
        let mut later = Vec::new();
        loop {
            later.push((
                binary.op == ast::BinaryOp::And,
                self.statement(&binary.right),
            ));
            match &binary.left.command {
                ast::Command::Binary(left)
                    if is_pipe(left) == is_pipe(binary)
                        && !binary.left.negated
                        && binary.left.redirects.is_empty() =>
                {
                    binary = left;
                }
                _ => break,
            }
        }
        later.reverse();
        let first = self.statement(&binary.left);
        if is_pipe(binary) {
            Node::Pipeline(
                [first]
                    .into_iter()
                    .chain(later.into_iter().map(|(_, node)| node))
                    .collect(),
            )
        } else {
            Node::Chain(Box::new(first), later)
        }
    }

    fn compound(self, compound: &ast::CompoundCommand) -> Node {
        use ast::CompoundCommand as Compound;
        let words = |words: &[ast::Word]| words.iter().map(|word| self.word(word)).collect();
        let expanded = |span| Node::Expansions(vec![vec![self.opaque(span)]]);
        let repeated = |parts| Node::Loop {
            variable: None,
            words: None,
            body: Box::new(Node::Sequence(parts)),
        };
        match compound {
            Compound::Subshell(body) => Node::Subshell(Box::new(self.sequence(body))),
            Compound::BraceGroup(body) => self.sequence(body),
            Compound::If(branch) => {
                let first = std::iter::once((&branch.condition, &branch.then_branch));
                let guarded = first.chain(
                    branch
                        .elif_branches
                        .iter()
                        .map(|(condition, body)| (condition, body)),
                );
                let (mut parts, mut bodies): (Vec<_>, Vec<_>) = guarded
                    .map(|(condition, body)| (self.sequence(condition), self.sequence(body)))
                    .unzip();
                bodies.extend(branch.else_branch.iter().map(|body| self.sequence(body)));
                parts.push(Node::Branches(bodies));
                Node::Sequence(parts)
            }
            Compound::Case(case) => {
                let patterns = case
                    .cases
                    .iter()
                    .flat_map(|item| &item.patterns)
                    .map(|pattern| vec![self.opaque(pattern.span)]);
                let bodies = case
                    .cases
                    .iter()
                    .map(|item| self.sequence(&item.body))
                    .collect();
                Node::Sequence(vec![
                    Node::Expansions(patterns.chain([self.word(&case.word)]).collect()),
                    Node::Branches(bodies),
                ])
            }
            Compound::For(each) => Node::Loop {
                variable: each
                    .targets
                    .first()
                    .and_then(|target| target.name.as_ref())
                    .map(ToString::to_string),
                words: each.words.as_deref().map(words),
                body: Box::new(self.sequence(&each.body)),
            },
            Compound::Select(each) => Node::Loop {
                variable: Some(each.variable.to_string()),
                words: Some(words(&each.words)),
                body: Box::new(self.sequence(&each.body)),
            },
            Compound::While(each) => repeated(vec![
                self.sequence(&each.condition),
                self.sequence(&each.body),
            ]),
            Compound::Until(each) => repeated(vec![
                self.sequence(&each.condition),
                self.sequence(&each.body),
            ]),
            Compound::ArithmeticFor(each) => {
                let header = [each.init_span, each.condition_span, each.step_span]
                    .into_iter()
                    .flatten()
                    .map(expanded);
                repeated(header.chain([self.sequence(&each.body)]).collect())
            }
            Compound::Arithmetic(command) => expanded(command.span),
            Compound::Conditional(command) => expanded(command.span),
            Compound::Time(timed) => timed
                .command
                .as_ref()
                .map_or(Node::Sequence(Vec::new()), |body| self.statement(body)),
            Compound::Coproc(coprocess) => {
                Node::Subshell(Box::new(self.statement(&coprocess.body)))
            }
            Compound::Repeat(_) | Compound::Foreach(_) | Compound::Always(_) => {
                Node::Unanalysable(Concern::Unparsed)
            }
        }
    }

    /// `None` for a copy of a descriptor.
    fn redirect(self, redirect: &ast::Redirect) -> Option<Redirect> {
        use ast::RedirectKind as Kind;
        let target = match &redirect.target {
            ast::RedirectTarget::Heredoc(document) => {
                return Some(Redirect::Text(self.document(&document.body)));
            }
            ast::RedirectTarget::Word(word) => self.word(word),
        };
        let is_descriptor = matches!(&target[..], [Piece::Bare(text)] if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'));
        match redirect.kind {
            Kind::DupInput | Kind::DupOutput if is_descriptor => None,
            Kind::Input | Kind::DupInput => Some(Redirect::From(target)),
            Kind::HereString | Kind::HereDoc | Kind::HereDocStrip => Some(Redirect::Text(target)),
            Kind::Append | Kind::ReadWrite => Some(Redirect::Append(target)),
            Kind::Output | Kind::Clobber | Kind::OutputBoth | Kind::DupOutput => {
                Some(Redirect::To(target))
            }
        }
    }
}
