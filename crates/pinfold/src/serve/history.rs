//! The methods that show and take back changes. In a session they keep to that session's steps,
//! unless one is named.

use std::collections::HashSet;
use std::path::PathBuf;

use pinfold_journal::{Change, Kind, Project, Selection, Step};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ServeError;
use super::task::Task;
use crate::steps::{Names, Steps, StepsError, changes_to_list, to_json, unseen_parts};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chosen {
    step: Option<u64>,
}

/// The chosen step, or else all that are worth listing, each with its changes.
fn selected(
    task: &Task<'_>,
    project: &Project,
    step: Option<u64>,
) -> std::io::Result<Vec<(Step, Vec<Change>)>> {
    let session = task.settings.options.session.clone();
    let selection = Selection {
        step,
        session: session.filter(|_| step.is_none()),
        ..Selection::default()
    };
    let mut found = Vec::new();
    for step in project.select(&selection) {
        let step = step?;
        found.extend(changes_to_list(&step)?.map(|changes| (step, changes)));
    }
    Ok(found)
}

/// The steps that an undo has taken back, unless that undo was itself taken back.
fn undone_steps(project: &Project) -> std::io::Result<HashSet<u64>> {
    let mut undone = HashSet::new();
    for step in project
        .steps_from(0)
        .collect::<Result<Vec<_>, _>>()?
        .iter()
        .rev()
    {
        if let Kind::Undo { steps, .. } = &step.header.kind
            && !undone.contains(&step.number)
        {
            undone.extend(steps);
        }
    }
    Ok(undone)
}

pub(super) fn changes(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    let (Chosen { step }, engine) = (serde_json::from_value(parameters)?, task.engine()?);
    let steps = Steps::open(engine.context(), Some(engine.policy()))?;
    let chosen = selected(
        task,
        &steps.project_around(&engine.context().project).0,
        step,
    )?;
    Ok(chosen
        .iter()
        .map(|(step, changes)| to_json(step, changes))
        .collect())
}

pub(super) fn diff(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    let (Chosen { step }, engine) = (serde_json::from_value(parameters)?, task.engine()?);
    let steps = Steps::open(engine.context(), Some(engine.policy()))?;
    let ((project, folder), mut patch) =
        (steps.project_around(&engine.context().project), Vec::new());
    let chosen = selected(task, &project, step)?.into_iter();
    let chosen: Vec<Step> = chosen.map(|(step, _)| step).collect();
    let left_out = Step::write_patch(&chosen, folder, &mut patch)?;
    let left_out = left_out
        .iter()
        .map(|(path, cause)| format!("{}: {cause}", Names(folder).of(path)));
    Ok(json!({"patch": String::from_utf8_lossy(&patch), "left_out": left_out.collect::<Vec<_>>()}))
}

pub(super) fn undo(task: &Task<'_>, parameters: Value) -> Result<Value, ServeError> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Undo {
        step: Option<u64>,
        whole_session: bool,
        paths: Vec<PathBuf>,
        force: bool,
        dry_run: bool,
    }
    let (undo, engine): (Undo, _) = (serde_json::from_value(parameters)?, task.engine()?);
    let (context, session) = (engine.context(), task.settings.options.session.clone());
    let steps = Steps::open(context, Some(engine.policy()))?;
    let (project, folder) = steps.project_around(&context.project);
    let missing = || StepsError::NoSuchStep("no such step is on record".into());
    let mut selection = Selection {
        step: undo.step,
        ..Selection::default()
    };
    match (undo.whole_session, session) {
        (true, None) => return Err(crate::Error::NoSession.into()),
        (true, session) => selection.session = session,
        (false, Some(_)) if undo.step.is_none() => {
            let (own, undone) = (selected(task, &project, None)?, undone_steps(&project)?);
            selection.step = Some(
                own.iter()
                    .map(|(step, _)| step.number)
                    .rfind(|number| !undone.contains(number))
                    .ok_or_else(missing)?,
            );
        }
        (false, _) => {}
    }
    let paths = undo
        .paths
        .iter()
        .map(|path| crate::steps::real_name(&context.project, path));
    let plan = project
        .plan_undo(
            &selection,
            &paths.collect::<Result<Vec<_>, _>>()?,
            undo.force,
        )?
        .ok_or_else(missing)?;
    let (names, numbers) = (
        Names(folder),
        Vec::from_iter(plan.steps.iter().map(|step| step.number)),
    );
    let (actions, unseen, mut obstacles, mut own_step) = (
        names.actions(&plan),
        unseen_parts(&plan),
        plan.obstacles(),
        None,
    );
    if !undo.dry_run {
        let restored = steps.carry_out(plan)?;
        (obstacles, own_step) = (restored.obstacles, restored.step.map(|step| step.number));
    }
    let not_restored = [names.obstacles(&obstacles), unseen].concat();
    Ok(
        json!({"undone": numbers, "actions": actions, "not_restored": not_restored, "step": own_step}),
    )
}
