//! The methods that judge a file's use and then make it, so that no link can be swapped in between.

use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pinfold_engine::undo;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ServeError;
use super::task::Task;
use crate::pinned::{self, Purpose};

/// In base64, this still fits a message.
const MAX_FILE: u64 = 11 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    path: String,
}

pub(super) fn read(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    let (Named { path }, engine) = (serde_json::from_value(parameters)?, task.engine()?);
    let paths = pinned::admit_paths(&engine, "read_file", json!({"path": path}), &|call| {
        task.admit(&engine, call)
    })?;
    let mut bytes = Vec::new();
    if pinned::open(&paths[0], Purpose::Read)?
        .take(MAX_FILE + 1)
        .read_to_end(&mut bytes)? as u64
        > MAX_FILE
    {
        return Err(io::Error::other(format!(
            "{path} is larger than 11 MiB: read it with a command"
        ))
        .into());
    }
    Ok(BASE64_STANDARD.encode(bytes).into())
}

pub(super) fn write(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Write {
        path: String,
        data: String,
    }
    let (Write { path, data }, engine) = (serde_json::from_value(parameters)?, task.engine()?);
    let bytes = BASE64_STANDARD
        .decode(data)
        .map_err(ServeError::bad_value)?;
    let input = json!({"path": path, "content": String::from_utf8_lossy(&bytes)});
    let real = pinned::admit_write(&engine, "write_file", input, &|call| {
        task.admit(&engine, call)
    })?;
    let written =
        pinned::open(&real, Purpose::Write).and_then(|file| pinned::overwrite(file, &bytes));
    undo::journal(engine.context()).seal_abandoned(true);
    Ok(written.map(|()| Value::Null)?)
}

pub(super) fn delete(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    let (Named { path }, engine) = (serde_json::from_value(parameters)?, task.engine()?);
    let context = engine.context();
    // What is judged is where a link leads, and removing that is not what was meant.
    if context
        .project
        .join(context.expand_home(Path::new(&path)))
        .is_symlink()
    {
        return Err(io::Error::other(format!("{path} is a link: remove it with a command")).into());
    }
    let paths = pinned::admit_paths(&engine, "delete_file", json!({"path": path}), &|call| {
        task.admit(&engine, call)
    })?;
    let removed = pinned::remove(&paths[0]);
    undo::journal(context).seal_abandoned(true);
    Ok(removed.map(|()| Value::Null)?)
}
