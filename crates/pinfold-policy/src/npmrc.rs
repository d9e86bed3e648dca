//! The person's own `.npmrc`.

use crate::context::HostContext;
use crate::presets::settings_in;

pub(crate) fn text(context: &HostContext) -> String {
    let moved = context
        .path_variable("npm_config_userconfig")
        .or(context.path_variable("NPM_CONFIG_USERCONFIG"));
    std::fs::read_to_string(moved.map_or(context.home.join(".npmrc"), Into::into))
        .unwrap_or_default()
}

/// The names in settings such as `_authToken=${NAME}`.
pub(crate) fn token_variables(context: &HostContext) -> Vec<String> {
    let (text, mut names) = (text(context), Vec::new());
    for (key, value) in settings_in(&text) {
        if ["_authToken", "_auth", "_password"]
            .iter()
            .any(|end| key.ends_with(end))
        {
            let parts = value.split("${").skip(1);
            names.extend(parts.filter_map(|part| Some(part.split_once(['?', '}'])?.0.to_owned())));
        }
    }
    names
}
