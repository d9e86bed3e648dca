//! A rule list: one rule a line, with blank lines and whole-line `#` comments.

use super::invisible::CR_LINE_ENDS;
use crate::error::PolicyError;
use crate::layer::Layer;
use crate::profile::Profile;

pub(super) fn read(text: &str, layer: &mut Layer) -> Result<(), PolicyError> {
    layer.default_profile = Profile::Legacy;
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        // Otherwise a comment would swallow the rules after it.
        if line.contains('\r') {
            return Err(
                PolicyError::new(format_args!("the line has {CR_LINE_ENDS}")).at_line(Some(number)),
            );
        }
        if line.starts_with("version") && line.contains('=') {
            let cause =
                "this looks like a TOML policy, but only a file named *.toml is read as one";
            return Err(PolicyError::new(cause).at_line(Some(number)));
        }
        if !line.is_empty() && !line.starts_with('#') {
            layer.add_rule(line, Some(number))?;
        }
    }
    if layer.rules.is_empty() {
        return Err(PolicyError::new("the rule list holds no rule"));
    }
    Ok(())
}
