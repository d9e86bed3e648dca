//! Windows paths, as text, so that the rules can be tested anywhere.

/// Names that lead to a device in every folder, whatever their ending.
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];

/// With `/` for either separator, without the mark `\\?\`, and with the drive's letter as a
/// capital.
pub(super) fn slashed(text: &str) -> String {
    let text = text.replace('\\', "/");
    let mut text = match text.strip_prefix("//?/") {
        Some(rest) if has_drive(rest) => rest.into(),
        Some(rest)
            if rest
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("unc/")) =>
        {
            format!("//{}", &rest[4..])
        }
        _ => text,
    };
    if has_drive(&text) {
        text[..1].make_ascii_uppercase();
    }
    text
}

fn has_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// The drive or share that a path starts with, and the rest.
fn split_volume(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with("//") {
        text.match_indices('/')
            .nth(3)
            .map_or(text.len(), |(at, _)| at)
    } else if has_drive(text) {
        2
    } else {
        0
    })
}

fn is_device(name: &str) -> bool {
    let stem = name
        .split('.')
        .next()
        .unwrap_or(name)
        .trim_end()
        .to_ascii_lowercase();
    let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    DEVICES.contains(&&*stem)
        || port.is_some_and(|port| port.chars().count() == 1 && port.chars().all(char::is_numeric))
}

/// Where Windows takes `path` from the absolute folder `cwd`, before it looks at the disk. The
/// error is the cause alone.
pub(super) fn absolute(cwd: &str, path: &str) -> Result<String, &'static str> {
    let (cwd, path) = (slashed(cwd), slashed(path));
    let ((here, folder), (volume, rest)) = (split_volume(&cwd), split_volume(&path));
    let is_rooted = rest.starts_with('/');
    let is_share = volume.starts_with("//");
    if [&cwd, &path].iter().any(|text| {
        ["//./", "//?/", "/??/"]
            .iter()
            .any(|mark| text.starts_with(mark))
    }) {
        return Err("it names a device or a volume, not a drive");
    }
    // A share can be this machine's own disk under another name, and a look at one sends the user's
    // login there.
    if is_share && !volume.eq_ignore_ascii_case(here) {
        return Err("it is on a network share; map the share to a drive");
    }
    if !volume.is_empty() && !is_share && !is_rooted {
        return Err("it has a drive but does not start at its top");
    }
    if volume.is_empty()
        && matches!(rest.as_bytes(), [b'/', letter, b'/', ..] if letter.is_ascii_alphabetic())
    {
        return Err(
            "some programs take its first name for a drive; write the drive with its colon",
        );
    }
    let mut names = Vec::new();
    for name in (if is_rooted || is_share { "" } else { folder })
        .split('/')
        .chain(rest.split('/'))
    {
        match (name, name.trim_end_matches(['.', ' '])) {
            ("" | ".", _) => {}
            ("..", _) => _ = names.pop(),
            (_, "") => return Err("it has a name of only dots and spaces"),
            (_, name) if name.contains(':') => return Err("it names a stream of a file"),
            (_, name) if is_device(name) => return Err("it names a device"),
            (_, name) => names.push(name),
        }
    }
    let volume = if volume.is_empty() || is_share {
        here
    } else {
        volume
    };
    Ok(format!("{volume}/{}", names.join("/")).replace('/', "\\"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CWD: &str = r"C:\Users\me\project";

    #[test]
    fn every_spelling_of_a_file_comes_to_one() {
        for path in [
            ".env",
            r".\src\..\.env",
            "./src//../.env",
            "c:/Users/me/project/.env",
            r"\Users\me/project\.env",
            r"\\?\c:\Users\me\project\.env",
            r"..\..\..\..\Users\me\project.\.env. . ",
        ] {
            assert_eq!(
                absolute(CWD, path).as_deref(),
                Ok(r"C:\Users\me\project\.env"),
                "{path}"
            );
        }
        assert_eq!(
            absolute(CWD, r"d:\x\console.log").as_deref(),
            Ok(r"D:\x\console.log")
        );
    }

    #[test]
    fn a_spelling_that_goes_past_the_name_is_refused_with_its_cause() {
        for (path, cause) in [
            (".env::$DATA", "stream"),
            (r".git:$I30:$INDEX_ALLOCATION\config", "stream"),
            (r"src\NUL.txt", "device"),
            ("com1", "device"),
            (r"\\.\C:\Users\me\.ssh", "device"),
            (r"\??\C:\Users\me\.ssh", "device"),
            (r"\\?\Volume{1}\Users", "volume"),
            (r"\\localhost\c$\Users\me\.ssh", "share"),
            (r"\\?\UNC\localhost\c$\Users", "share"),
            ("C:.env", "its top"),
            ("/c/Users/me/.ssh", "colon"),
            (r".. \x", "dots"),
        ] {
            assert!(
                absolute(CWD, path).is_err_and(|error| error.contains(cause)),
                "{path}"
            );
        }
    }

    #[test]
    fn a_project_on_a_share_stays_within_that_share() {
        let on_share = |path| absolute(r"\\server\share\project", path);
        assert_eq!(on_share(r"..\..\..\x").as_deref(), Ok(r"\\server\share\x"));
        assert_eq!(
            on_share("//SERVER/Share/project/a").as_deref(),
            Ok(r"\\server\share\project\a")
        );
        assert!(on_share(r"\\server\other\a").is_err());
    }
}
