//! The engine, through which every front end makes its calls.

mod approve;
mod approver;
mod authorization;
mod deferred;
mod error;
mod execute;
mod options;
#[cfg(target_os = "linux")]
mod outer_ring;
mod sessions;
mod setup;
mod waiting;

pub use self::approve::Recorded;
pub use self::approver::{Approver, Nobody};
pub use self::authorization::Authorization;
pub use self::error::Error;
pub use self::options::{RunOptions, Sink};
pub use self::setup::{Engine, Evaluation};
use crate::call::Call;
use crate::outcome::Outcome;

impl Engine {
    /// The whole life of a command line: judges it, asks if need be, records that, runs it, and
    /// offers a wider retry.
    ///
    /// Any other call takes the first two steps, and is then the caller's to make.
    pub fn shell(
        &self,
        line: &str,
        options: &RunOptions<'_>,
        approver: &mut dyn Approver,
    ) -> Result<Outcome, Error> {
        let evaluation = self.evaluate(Call::shell(line).in_folder(&options.cwd));
        let authorization = self.authorize(&evaluation, approver)?;
        let authorization =
            self.widen(authorization, &evaluation, options.expects_block, approver)?;
        self.execute(authorization, options, approver)
    }
}
