//! Running an agent's client confined, and opening to it what a call has been allowed.

use pinfold_policy::Access;
use pinfold_sandbox::OuterRing;
use pinfold_sandbox::notices::{self, Notice};

use super::approve::Recorded;
use super::error::Error;
use super::setup::{Engine, Evaluation};
use crate::decision::ReasonId;
use crate::exec::Launch;
use crate::mask::Mask;
use crate::outcome::Outcome;
use crate::request::{Request, Use};

#[doc(hidden)]
impl Engine {
    /// Runs the client with this process standing in for it. The policy has to be the outer ring's.
    pub fn run_client(
        &self,
        words: Vec<std::ffi::OsString>,
        ring: OuterRing<'_>,
    ) -> Result<Outcome, Error> {
        let launch = Launch {
            words,
            cwd: std::env::current_dir()?,
            subject: Some(self.via.clone()),
            // Its commands each have the time limit.
            is_server: self.context().is_client_with_hook(),
            ..Launch::default()
        };
        Ok(launch.stand_in(self.policy.composed(), None, None, Some(ring))?)
    }

    /// Lets the outer ring make an authorized call. Outside a ring, this does nothing.
    pub fn widen_client(&self, evaluation: &Evaluation, record: Recorded) -> Result<(), Error> {
        let Some(file) = crate::ring::notices_file(self.context()) else {
            return Ok(());
        };
        let (policy, mut notices) = (evaluation.policy.composed(), Vec::new());
        // The client says itself which files are its own, and it has those anyway.
        let is_exempt = evaluation
            .decision
            .reasons()
            .iter()
            .any(|reason| reason.kind() == ReasonId::ClientFiles);
        match evaluation.request() {
            Request::Files(usage, targets) if !is_exempt => {
                let access = if *usage == Use::Read {
                    Access::Read
                } else {
                    Access::Write
                };
                for target in targets.iter().map(|target| &target.subject) {
                    let ruling = policy.files.judge(access, target);
                    // The ring has had these from its start. A stated grant may be newer.
                    if ruling.is_granted()
                        && ruling
                            .origin
                            .is_some_and(|origin| origin.source.is_automatic())
                    {
                        continue;
                    }
                    let missing = target
                        .real()
                        .ancestors()
                        .skip(1)
                        .take_while(|folder| access == Access::Write && !folder.exists());
                    notices.extend(
                        missing
                            .chain([target.real()])
                            .map(|path| Notice::Path(path.into(), access)),
                    );
                    if *usage == Use::Edit {
                        notices.push(Notice::Path(target.real().into(), Access::Read));
                    }
                }
                if access == Access::Write {
                    let subject = Mask::of(policy)
                        .apply_and_cut(&evaluation.request().subject(&evaluation.call));
                    notices.push(Notice::Step(subject, record.number));
                }
            }
            Request::Fetch(addresses) => {
                let endpoints = addresses
                    .iter()
                    .filter_map(|address| address.subject.endpoint());
                notices.extend(endpoints.map(|(host, port)| Notice::Host(host, port)));
            }
            _ => {}
        }
        if !notices.is_empty() {
            notices::post(&file, &notices)?;
        }
        Ok(())
    }
}
