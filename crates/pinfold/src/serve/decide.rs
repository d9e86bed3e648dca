//! The methods that judge a call, and leave it to the caller to make.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ServeError;
use super::task::{Settings, Task};
use crate::clients::{CLIENTS, HookEvent};
use crate::judge::{HookError, reply_to};
use crate::peer::locked;
use crate::{Call, Engine, Grant};

/// Composing a policy takes far longer than a decision. One that only advises may rest on a policy
/// of this age, unless one of its files has changed.
const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Decider(Mutex<Option<Arc<Loaded>>>);

struct Loaded {
    engine: Engine,
    time: Instant,
    files: Vec<(PathBuf, Option<Stamp>)>,
}

type Stamp = (SystemTime, u64);

fn stamp(file: &std::path::Path) -> Option<Stamp> {
    let found = file.metadata().ok()?;
    Some((found.modified().ok()?, found.len()))
}

fn call_of(parameters: Value, engine: &Engine) -> Result<Call, ServeError> {
    let call: Call = serde_json::from_value(parameters)?;
    Ok(engine.policy().with_tmp_moved(call))
}

impl Decider {
    pub(super) fn forget(&self) {
        *locked(&self.0) = None;
    }

    pub(super) fn decide(
        &self,
        settings: &Settings,
        parameters: Value,
    ) -> Result<Value, ServeError> {
        let engine = &self.load(settings)?.engine;
        Ok(json!(
            engine.evaluate(call_of(parameters, engine)?).decision()
        ))
    }

    fn load(&self, settings: &Settings) -> Result<Arc<Loaded>, ServeError> {
        let mut kept = locked(&self.0);
        if let Some(loaded) = &*kept
            && loaded.time.elapsed() < MAX_AGE
            && loaded.files.iter().all(|(file, old)| stamp(file) == *old)
        {
            return Ok(Arc::clone(loaded));
        }
        let engine = settings.engine()?;
        let stated = engine
            .policy()
            .composed()
            .layers
            .iter()
            .filter_map(|layer| layer.source.file());
        let files = stated.map(PathBuf::from).chain(settings.options.own_file());
        let files = files.map(|file| (file.clone(), stamp(&file))).collect();
        Ok(Arc::clone(kept.insert(Arc::new(Loaded {
            engine,
            time: Instant::now(),
            files,
        }))))
    }
}

pub(super) fn authorize(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    let engine = task.engine()?;
    Ok(json!(
        task.admit(&engine, call_of(parameters, &engine)?)?
            .decision()
    ))
}

pub(super) fn hook(mut task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    #[derive(Deserialize)]
    struct Hook {
        client: String,
        payload: Value,
    }
    let Hook { client, payload } = serde_json::from_value(parameters)?;
    let client = CLIENTS.into_iter().find(|known| known.name == client);
    let client = client.ok_or_else(|| ServeError::bad_value("there is no such client"))?;
    let (event, options) = (
        (client.read)(payload).map_err(HookError::from)?,
        task.settings.options.clone(),
    );
    if let (HookEvent::Proposal(proposal), None) = (&event, &options.session) {
        locked(&task.settings.client_sessions).extend(proposal.session.clone());
    }
    Ok(reply_to(client, event, options, Some(&mut task))?.unwrap_or(json!({})))
}

pub(super) fn grant(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        name: String,
        held: bool,
    }
    let Change { name, held } = serde_json::from_value(parameters)?;
    let all = [Grant::OutsideRead, Grant::GuardedYolo, Grant::NoSandbox];
    let grant = all.into_iter().find(|grant| grant.name() == name);
    let (grant, engine) = (
        grant.ok_or_else(|| ServeError::bad_value("there is no such grant"))?,
        task.engine()?,
    );
    if held {
        engine.grant(grant, crate::Decider::Client)?;
    } else {
        engine.revoke(grant, crate::Decider::Client)?;
    }
    Ok(Value::Null)
}
