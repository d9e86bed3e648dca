//! A call with all the facts about it.

use std::sync::Arc;

use pinfold_policy::{Address, Secret, Target};
use serde_json::{Value, json};

use super::fact::Fact;
use super::line::Line;
use super::named::Named;
use crate::call::Call;
use crate::decision::Code;

/// Of a call's paths or addresses, the ledger keeps this many.
pub const MAX_LISTED: usize = 20;

/// A call with its paths resolved and its address normalised: what the file system said at that
/// moment.
#[derive(Clone)]
pub struct Resolved {
    pub(crate) request: Request,
    /// The reading of files that the call's input has in no path field.
    pub(crate) also_reads: Option<Box<Request>>,
    pub(crate) facts: Vec<Fact>,
}

/// A line's words have the values of its variables in them.
impl std::fmt::Debug for Resolved {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Resolved")
            .field(&Secret(&self.request))
            .finish()
    }
}

impl Resolved {
    pub(crate) fn new(request: Request) -> Self {
        Self {
            request,
            also_reads: None,
            facts: Vec::new(),
        }
    }

    /// What stands for input that is no call at all.
    #[doc(hidden)]
    pub fn invalid(cause: &str) -> Self {
        Self::new(Request::Unusable(Code::InvalidCall, cause.into()))
    }

    #[doc(hidden)]
    pub fn request(&self) -> &Request {
        &self.request
    }
}

#[derive(Debug, Clone)]
pub enum Request {
    Files(Use, Vec<Named<Target>>),
    Shell(Box<Line>),
    Fetch(Vec<Named<Address>>),
    /// A tool that only its name describes, with the paths that a path scope judges it by.
    Other {
        server: Option<String>,
        tool: Named<String>,
        delegates: bool,
        paths: Vec<Named<Target>>,
    },
    Unusable(Code, Arc<str>),
}

/// What a call does to its paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Edit,
}

impl Request {
    /// What the call is about, in a line.
    pub(crate) fn subject(&self, call: &Call) -> std::borrow::Cow<'_, str> {
        let listed = |verb: &str, mut names: Vec<&str>| {
            names.dedup();
            format!("{verb} {}", names.join(", "))
        };
        let subject = match self {
            Self::Files(usage, targets) => listed(
                usage.name(),
                targets.iter().map(|each| &*each.name).collect(),
            ),
            Self::Shell(line) => return (&*line.text).into(),
            Self::Fetch(addresses) => {
                listed("fetch", addresses.iter().map(|each| &*each.name).collect())
            }
            Self::Other { tool, .. } => format!("call {}", tool.name),
            Self::Unusable(..) => format!("call {}", call.tool),
        };
        subject.into()
    }

    /// The call without its content, which is enough to decide it again. A line's text is the
    /// subject.
    pub(crate) fn outline(&self, call: &Call) -> Value {
        match self {
            Self::Files(usage, targets) => {
                let paths: Vec<&str> = targets
                    .iter()
                    .take(MAX_LISTED)
                    .map(|each| &*each.name)
                    .collect();
                json!({"tool": format!("{}_file", usage.name()), "input": {"paths": paths}})
            }
            Self::Shell(line) => json!({"tool": "run_command", "cwd": line.cwd.to_string_lossy()}),
            Self::Fetch(addresses) => {
                let urls: Vec<&str> = addresses
                    .iter()
                    .take(MAX_LISTED)
                    .map(|each| &*each.name)
                    .collect();
                let mut input = json!({"url": urls[0]});
                if urls.len() > 1 {
                    input["urls"] = urls.into();
                }
                json!({"tool": "fetch_url", "input": input})
            }
            Self::Other { server, tool, .. } => json!({"server": server, "tool": tool.subject}),
            Self::Unusable(..) => json!({"tool": call.tool}),
        }
    }
}

impl Use {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit => "edit",
        }
    }
}
