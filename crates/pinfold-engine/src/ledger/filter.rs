//! Choosing among the ledger's records.

use std::path::Path;
use std::time::{Duration, SystemTime};

use pinfold_policy::Verdict;
use serde::Deserialize;

use super::record::{Event, Record};

/// The kinds of [`Event`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "named after the events")]
pub enum EventKind {
    Decision,
    Answer,
    Block,
    Request,
}

/// What a record must be like. The default takes every record.
#[derive(Default, Deserialize)]
pub struct Filter {
    /// Its verdict.
    pub verdict: Option<Verdict>,
    /// Its kind.
    pub event: Option<EventKind>,
    /// A text that its subject or target holds.
    #[serde(skip)]
    pub grep: Option<String>,
    /// A text that its subject, target or client holds, in any letter case.
    #[serde(rename = "grep")]
    pub search: Option<String>,
    /// The client or server that its call came through.
    pub via: Option<String>,
    /// Its greatest age.
    pub since: Option<Duration>,
}

impl Filter {
    /// Whether a record passes, and is of `project` if one is given.
    pub fn matcher<'a>(&'a self, project: Option<&'a Path>) -> impl Fn(&Record) -> bool + 'a {
        let earliest = self
            .since
            .and_then(|since| SystemTime::now().checked_sub(since));
        let earliest = earliest.map(|time| {
            humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string()
        });
        let project = project.map(Path::to_string_lossy);
        let search = self.search.as_ref().map(|text| text.trim().to_lowercase());
        move |record| {
            let (kind, target) = match &record.event {
                Event::Decision(_) => (EventKind::Decision, ""),
                Event::Answer(_) => (EventKind::Answer, ""),
                Event::Block(block) => (EventKind::Block, block.target.as_str()),
                Event::Request(request) => (EventKind::Request, request.host.as_str()),
            };
            let via = record.via.as_deref().unwrap_or_default();
            self.verdict.is_none_or(|verdict| verdict == record.verdict)
                && self.event.is_none_or(|event| event == kind)
                && project
                    .as_ref()
                    .is_none_or(|project| *project == record.project)
                && self
                    .grep
                    .as_ref()
                    .is_none_or(|text| record.subject.contains(text) || target.contains(text))
                && self.via.as_ref().is_none_or(|wanted| wanted == via)
                && search.as_ref().is_none_or(|text| {
                    [record.subject.as_str(), target, via]
                        .iter()
                        .any(|field| field.to_lowercase().contains(text))
                })
                && earliest
                    .as_ref()
                    .is_none_or(|earliest| record.time >= *earliest)
        }
    }
}
