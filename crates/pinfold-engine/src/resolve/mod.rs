//! All the I/O that deciding a call needs: real paths, scripts, git's view of unsaved work, and the
//! classifier.

mod call;
mod checkouts;
mod classifier;
mod git;
pub mod glob;
mod line;
mod lost_work;
mod machine;
pub mod patch;
mod picking;
mod remotes;
mod tmp;

use serde_json::json;

pub use self::call::{fixed_part, is_javascript_space};
pub use self::git::host_search_path;
pub(crate) use self::git::{Git, output_of};
pub(crate) use self::lost_work::is_build_output;
pub(crate) use self::remotes::of_scripts as remotes_of_scripts;
use crate::call::Call;
use crate::decide;
use crate::decision::Decision;
use crate::policy::Policy;
use crate::request::{Request, Resolved};

impl Policy {
    /// Decides a call. It looks at the file system to resolve the call's paths, and for a line that
    /// deletes or resets, asks git what would be lost. In strict mode it may ask the classifier. It
    /// runs nothing of the call's, and records nothing.
    pub fn decide(&self, call: &Call) -> Decision {
        self.decide_resolved(&self.resolve_with_classifier(call))
    }

    /// The first half of [`decide`](Self::decide): gathers the facts about a call. It asks no
    /// classifier.
    pub fn resolve(&self, call: &Call) -> Resolved {
        let resolve = |call: &Call| call::resolve(call, self.composed(), self.has_sandbox);
        let mut resolved = Resolved::new(resolve(call));
        if !call.also_reads.is_empty() {
            let paths: Vec<_> = call
                .also_reads
                .iter()
                .map(|path| path.to_string_lossy())
                .collect();
            resolved.also_reads =
                Some(resolve(&Call::tool("read_files", json!({"paths": paths}))).into());
        }
        resolved
    }

    /// A model is slow, so it is asked only where its opinion could change the verdict.
    pub(crate) fn resolve_with_classifier(&self, call: &Call) -> Resolved {
        let mut resolved = self.resolve(call);
        if let Request::Shell(line) = &resolved.request
            && self.composed().classifiers().next().is_some()
            && decide::opinion_matters(self.composed(), line, &self.decide_resolved(&resolved))
        {
            resolved.facts = classifier::opinions(self.composed(), line);
        }
        resolved
    }
}
