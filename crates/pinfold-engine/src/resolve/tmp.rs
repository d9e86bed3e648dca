//! One `/tmp` for a session's commands and its file tools.
//!
//! A file tool runs on the host, so its paths in `/tmp` are rewritten to the folder that the
//! commands have there. That happens before the call is judged, and grants nothing: the call is
//! judged by where its new paths really lead, and a path that was not rewritten is the host's.

use std::path::{Path, PathBuf};

use pinfold_policy::{Access, MatchKind, SCRATCH, Target, lexical};
use serde_json::Value;

use super::machine::is_scratch;
use super::patch;
use crate::call::Call;
use crate::policy::Policy;
use crate::request::tools::{Capability, PATH_FIELDS, capability};

struct Mover<'a> {
    policy: &'a Policy,
    cwd: PathBuf,
    /// The tool makes the file if it is missing.
    creates: bool,
}

impl Mover<'_> {
    /// Where an absolute path is in the session's `/tmp`, if it means that and not the host's.
    fn in_session(&self, path: &Path) -> Option<PathBuf> {
        let (policy, rest) = (self.policy.composed(), path.strip_prefix(SCRATCH).ok()?);
        let folder = policy.context.session_tmp()?;
        let matched = |access, path| policy.files.judge_real(access, path, None).matched;
        // A rule about the path as it was written stays in force.
        let is_ruled = [Access::Read, Access::Write]
            .into_iter()
            .any(|access| matched(access, path) != MatchKind::Scratch);
        if is_ruled
            || !is_scratch(path, policy)
            || matched(Access::Write, &folder) != MatchKind::Granted
            || !self
                .policy
                .has_sandbox
                .unwrap_or_else(pinfold_sandbox::is_available)
        {
            return None;
        }
        if rest.as_os_str().is_empty() {
            return Some(folder);
        }
        // A file that only the host has, such as a screenshot of the person's, can be asked for.
        let moved = folder.join(rest);
        let is_the_hosts = !self.creates && moved.symlink_metadata().is_err() && path.exists();
        (!is_the_hosts).then_some(moved)
    }

    fn moved(&self, text: &str) -> Option<String> {
        let mut moved = self.in_session(&lexical(&self.cwd, text.as_ref()))?;
        // A link that a command has made to `/tmp/NAME` means the session's too.
        if let Ok(target) = Target::resolve("/".as_ref(), &moved)
            && let Some(further) = self.in_session(target.real())
        {
            moved = further;
        }
        if text.ends_with('/') {
            moved.push("");
        }
        moved.into_os_string().into_string().ok()
    }

    fn move_paths(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Some(moved) = self.moved(text) {
                    *text = moved;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.move_paths(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    if PATH_FIELDS.contains(&name.as_str()) {
                        self.move_paths(value);
                    }
                }
            }
            _ => {}
        }
    }

    fn move_patches(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = patch::with_paths(text, |path, is_new| {
                    let cwd = self.cwd.clone();
                    Mover {
                        policy: self.policy,
                        cwd,
                        creates: is_new,
                    }
                    .moved(path)
                })
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.move_patches(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.move_patches(item)),
            _ => {}
        }
    }
}

impl Policy {
    /// Rewrites the paths in `/tmp` of a file tool's input to the session's own folder. The call
    /// must then be made with the new input.
    #[doc(hidden)]
    pub fn move_tmp_paths(&self, tool: &str, cwd: Option<&Path>, input: &mut Value) {
        let capability = capability(&tool.trim().to_lowercase());
        let mover = Mover {
            policy: self,
            cwd: self
                .composed()
                .context
                .project
                .join(cwd.unwrap_or("".as_ref())),
            creates: capability == Some(Capability::Write),
        };
        match capability {
            Some(Capability::Patch) => mover.move_patches(input),
            Some(
                Capability::Read
                | Capability::Search
                | Capability::Glob
                | Capability::Write
                | Capability::Edit,
            ) if input.is_object() => {
                mover.move_paths(input);
                if capability == Some(Capability::Glob)
                    && input["pattern"]
                        .as_str()
                        .is_some_and(|pattern| pattern.starts_with('/'))
                {
                    mover.move_paths(&mut input["pattern"]);
                }
            }
            _ => {}
        }
    }

    /// The call as a hook would rewrite it.
    #[doc(hidden)]
    pub fn with_tmp_moved(&self, mut call: Call) -> Call {
        if call.server.is_none() {
            self.move_tmp_paths(&call.tool, call.cwd.as_deref(), &mut call.input);
        }
        call
    }
}
