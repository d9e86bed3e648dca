//! The `sandbox` key of Copilot CLI's settings.

use super::json::Node;
use crate::access::Rights;
use crate::error::PolicyError;
use crate::host::HostPattern;
use crate::layer::Layer;
use crate::note::NoteId;
use crate::settings::Setting;

const SWITCHES: &[(&str, Setting)] = &[
    ("addCurrentWorkingDirectory", Setting::WorkingDirectory),
    ("allowDevToolAccess", Setting::DevTools),
    ("allowBypass", Setting::AllowBypass),
    ("failIfUnavailable", Setting::SandboxRequired),
    ("sandboxMcpServers", Setting::McpServers),
    ("sandboxLspServers", Setting::LspServers),
];

pub(super) fn read(object: &Node<'_>, layer: &mut Layer) -> Result<(), PolicyError> {
    for (_, member) in object.members()? {
        let key = member.name.strip_prefix("sandbox.").unwrap_or_default();
        if let Some((_, setting)) = SWITCHES.iter().find(|(name, _)| *name == key) {
            layer.set(*setting, &member.switch()?.to_string(), member.line())?;
            continue;
        }
        let mut ignore = |cause| {
            layer.notes.push(
                layer
                    .origin(&member.name, member.line())
                    .note(NoteId::Ignored, cause),
            )
        };
        match key {
            "userPolicy" | "userPolicy.filesystem" | "userPolicy.network" => read(&member, layer)?,
            "userPolicy.filesystem.readwritePaths" => places(&member, Rights::BOTH, layer)?,
            "userPolicy.filesystem.readonlyPaths" => places(&member, Rights::READ, layer)?,
            "userPolicy.filesystem.deniedPaths" => {
                member
                    .items()?
                    .iter()
                    .try_for_each(|path| layer.add_denied(path.text()?, path.line()))?;
            }
            "userPolicy.network.allowedHosts" => member
                .items()?
                .iter()
                .try_for_each(|host| layer.allow_host(host.text()?, host.line()))?,
            "userPolicy.network.blockedHosts" => {
                let denied: Result<Vec<_>, _> = member
                    .items()?
                    .iter()
                    .map(|host| layer.state(host.text()?, host.line(), HostPattern::parse))
                    .collect();
                layer.network.deny.extend(denied?);
            }
            "userPolicy.network.allowOutbound" if !member.switch()? => layer
                .network
                .deny
                .push(layer.state("*", member.line(), HostPattern::parse)?),
            "userPolicy.network.allowOutbound" | "userPolicy.network.allowLocalNetwork" => {
                if member.switch()? {
                    ignore("is ignored: the network is never opened as a whole.");
                }
            }
            "enabled" => {
                if !member.switch()? {
                    ignore("is ignored: Pinfold applies these settings whenever it is given them.");
                }
            }
            "auth" | "credentials" => {
                ignore("is ignored: credentials are never handed to a confined command.")
            }
            // A misspelt `deniedPaths` must not pass as a mere note.
            _ if key.starts_with("userPolicy.filesystem.")
                && key.to_ascii_lowercase().contains("den") =>
            {
                return Err(member.error("is an unknown key: denied paths go in `deniedPaths`"));
            }
            _ => ignore("is ignored: Pinfold has no such setting."),
        }
    }
    Ok(())
}

fn places(list: &Node<'_>, rights: Rights, layer: &mut Layer) -> Result<(), PolicyError> {
    layer.lists.push(rights);
    list.items()?
        .iter()
        .try_for_each(|path| layer.add_place(path.text()?, rights, path.line()))
}
