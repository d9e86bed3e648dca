//! Whether a glob stays beneath the folder that it is judged by, which is its part before the first
//! wildcard.

/// More alternatives than this are not looked through.
const MAX_ALTERNATIVES: usize = 10_000;
const MAX_LENGTH: usize = 8192;

pub const MAY_LEAVE: &str = "The glob may lead out of the folder that it starts in. Name each folder plainly, before any wildcard or brace.";

/// Also false if the glob is too large or too odd to tell.
pub fn stays_beneath_its_start(glob: &str) -> bool {
    let special = glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len());
    let rest = &glob[glob[..special].rfind('/').map_or(0, |slash| slash + 1)..];
    if special == glob.len() {
        return true;
    } else if glob.len() > MAX_LENGTH
        || ["\\{", "\\}", "\\,"]
            .iter()
            .any(|escaped| rest.contains(escaped))
    {
        return false;
    }
    let (mut unread, mut count) = (vec![rest.to_owned()], 0);
    while let Some(text) = unread.pop() {
        count += 1;
        if count > MAX_ALTERNATIVES {
            return false;
        }
        let Some((before, after)) = text.split_once('}') else {
            // To a client, `[.]`, `[.-.]` and `\.` are plain dots.
            let climbs = text
                .split('/')
                .any(|step| step.replace(".-.", ".").replace(['[', ']', '\\'], "") == "..");
            if climbs || (rest == glob && (text.starts_with('/') || text.starts_with("~/"))) {
                return false;
            }
            continue;
        };
        let Some((start, group)) = before.rsplit_once('{') else {
            return false;
        };
        // A range of letters can hold a backslash, which stands for nothing.
        let is_letter_range =
            !group.contains(',') && group.contains("..") && group.starts_with(char::is_alphabetic);
        let choices = if is_letter_range { "*," } else { group };
        unread.extend(
            choices
                .split(',')
                .map(|choice| format!("{start}{choice}{after}")),
        );
    }
    true
}
