//! Our own small syntax tree, so that the parser can be replaced.

use crate::concern::Concern;

#[derive(Debug)]
pub(crate) enum Node {
    Simple(Simple),
    Sequence(Vec<Node>),
    /// `a && b || c`: each later part, and whether it runs after a success.
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    /// A subshell or a background job, whose changes of state stay its own.
    Subshell(Box<Node>),
    /// `! command`.
    Negated(Box<Node>),
    /// Any one of these runs, or none.
    Branches(Vec<Node>),
    /// A loop, with the variable that takes each of its words in turn.
    Loop {
        variable: Option<String>,
        words: Option<Vec<Word>>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: std::rc::Rc<Node>,
    },
    Redirected(Box<Node>, Vec<Redirect>),
    /// Words that are expanded and not run, as in `[[ ]]`.
    Expansions(Vec<Word>),
    /// Text that is not valid shell, or that nests too deeply.
    Unanalysable(Concern),
}

#[derive(Debug, Default)]
pub(crate) struct Simple {
    pub(crate) assignments: Vec<(String, Word)>,
    pub(crate) words: Vec<Word>,
    pub(crate) redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub(crate) enum Redirect {
    From(Word),
    To(Word),
    Append(Word),
    /// A here-document or here-string.
    Text(Word),
}

pub(crate) type Word = Vec<Piece>;

#[derive(Debug)]
pub(crate) enum Piece {
    /// Unquoted text, in which wildcards, braces and a leading `~` are active.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        default: Option<Word>,
        is_quoted: bool,
    },
    Substitution {
        body: Node,
        is_quoted: bool,
    },
    /// `<(...)` or `>(...)`.
    Process(Node),
    /// Gives this variable a value that is not followed, as `${name:=value}` does.
    Assigning(String),
    /// An expansion whose value is not followed, with the commands in it.
    Opaque(Vec<Node>),
}
