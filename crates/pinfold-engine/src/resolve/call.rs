//! Reads a call's input, and finds where its paths really lead.

use std::path::{Path, PathBuf};

use pinfold_policy::{Address, Platform, Policy, Profile, Target, lexical};
use serde_json::Value;

use super::{glob, line, patch};
use crate::call::Call;
use crate::decision::Code;
use crate::json::MAX_NAME;
use crate::request::tools::{self, Capability, FOLDER_FIELDS, PATH_FIELDS};
use crate::request::{Named, Request, Use};

/// Far above the paths that one call names.
const MAX_PATHS: usize = 1000;
const MAX_ADDRESS_BYTES: usize = 1 << 20;

type Refusal = (Code, String);

/// `sandbox`: whether to decide as if there were one, in place of finding out.
pub(super) fn resolve(call: &Call, policy: &Policy, sandbox: Option<bool>) -> Request {
    request(call, policy, sandbox)
        .unwrap_or_else(|(code, cause)| Request::Unusable(code, cause.into()))
}

/// The steps of a glob before its first wildcard.
pub fn fixed_part(pattern: &str) -> PathBuf {
    Path::new(pattern)
        .iter()
        .take_while(|step| !step.to_string_lossy().contains(['*', '?', '[', '{']))
        .collect()
}

/// Adds the paths in a field: a text, an object that has path fields of its own, or a list of
/// those.
fn collect_paths<'a>(
    field: &str,
    value: &'a Value,
    paths: &mut Vec<&'a str>,
) -> Result<(), Refusal> {
    match value {
        Value::Null => {}
        Value::String(path) if path.trim().is_empty() => {}
        Value::String(path) => paths.push(short_path(path)?),
        Value::Array(items) => {
            for item in items {
                collect_paths(field, item, paths)?;
            }
        }
        Value::Object(fields) if PATH_FIELDS.iter().any(|name| fields.contains_key(*name)) => {
            for name in PATH_FIELDS {
                collect_paths(field, &value[name], paths)?;
            }
        }
        _ => {
            return Err((
                Code::PathRequired,
                format!("The call's `{field}` is not a path."),
            ));
        }
    }
    Ok(())
}

/// Resolving copies a path many times, so one that is far too long is refused first.
fn short_path(path: &str) -> Result<&str, Refusal> {
    if path.len() > MAX_NAME {
        let cause = "The path cannot be resolved: it is longer than 4,096 bytes.";
        return Err((Code::PathRequired, cause.into()));
    }
    Ok(path)
}

fn all_texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(all_texts).collect(),
        Value::Object(fields) => fields.values().flat_map(all_texts).collect(),
        _ => Vec::new(),
    }
}

/// Gemini CLI splits its prompt into words at these, and an address must end here where it ends
/// there.
pub fn is_javascript_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}

fn invalid(cause: &str) -> Refusal {
    (Code::InvalidCall, cause.to_owned())
}

fn request(call: &Call, policy: &Policy, sandbox: Option<bool>) -> Result<Request, Refusal> {
    let server = call.server.as_deref().unwrap_or_default();
    let folder = call.folder().map_or(0, |folder| folder.as_os_str().len());
    if call.tool.len().max(server.len()).max(folder) > MAX_NAME {
        return Err(invalid(
            "The call's tool, server or folder has a name of over 64 KiB.",
        ));
    }
    let tool = call.tool.trim().to_lowercase();
    if tool.is_empty() {
        return Err(invalid("The call names no tool."));
    }
    let cwd = policy.context.project.join(
        policy
            .context
            .expand_home(call.cwd.as_deref().unwrap_or("".as_ref())),
    );
    let reader = Reader {
        input: &call.input,
        by_client: call.by_client,
        cwd,
        policy,
        is_path_scope: policy.profiles.has(Profile::PathScope),
    };
    if let Some(server) = &call.server {
        return reader.other(Some(server.trim().to_lowercase()), tool, false);
    }
    match tools::capability(&tool) {
        Some(capability @ (Capability::Read | Capability::Search | Capability::Glob)) => {
            reader.files(Use::Read, capability)
        }
        Some(capability @ Capability::Write) => reader.files(Use::Write, capability),
        Some(capability @ Capability::Edit) => reader.files(Use::Edit, capability),
        Some(Capability::Patch) => reader.patch(),
        Some(capability @ (Capability::Shell | Capability::ForeignShell)) => {
            let line = call.input["command"].as_str().unwrap_or_default();
            let cwd = reader.shell_folder()?;
            // A client on Windows may hand any line to PowerShell, whatever it calls the tool.
            let is_foreign = capability == Capability::ForeignShell
                || policy.context.platform == Platform::Windows;
            let has_sandbox = !is_foreign && sandbox.unwrap_or_else(pinfold_sandbox::is_available);
            Ok(Request::Shell(
                line::resolve(line, is_foreign, &cwd, policy, has_sandbox).into(),
            ))
        }
        Some(Capability::Fetch) => reader.fetch(&tool),
        Some(Capability::Delegate) => reader.other(None, tool, true),
        None => match tool.split("__").collect::<Vec<_>>()[..] {
            ["mcp", server, tool] => reader.other(Some(server.into()), tool.into(), false),
            ["mcp", _, _, ..] => Err(invalid(
                "The name does not say where the server ends and the tool begins: give `server`.",
            )),
            _ => reader.other(None, tool, false),
        },
    }
}

struct Reader<'a> {
    input: &'a Value,
    by_client: bool,
    cwd: PathBuf,
    policy: &'a Policy,
    is_path_scope: bool,
}

impl Reader<'_> {
    /// The paths as written, in every field, since the tool may use any of them.
    fn written_paths(&self) -> Result<Vec<&str>, Refusal> {
        let mut paths = Vec::new();
        for field in PATH_FIELDS {
            collect_paths(field, &self.input[field], &mut paths)?;
        }
        if paths.is_empty() {
            collect_paths("cwd", &self.input["cwd"], &mut paths)?;
        }
        Ok(paths)
    }

    /// The folder that a command line starts in.
    fn shell_folder(&self) -> Result<PathBuf, Refusal> {
        let mut named = Vec::new();
        for field in FOLDER_FIELDS {
            collect_paths(field, &self.input[field], &mut named)?;
        }
        named.dedup();
        match named[..] {
            [] => Ok(self.cwd.clone()),
            [folder] => Ok(self.cwd.join(folder)),
            _ => Err(invalid("The call names more than one folder to run in.")),
        }
    }

    fn resolve(&self, path: &Path) -> Result<Named<Target>, Refusal> {
        let target = Target::resolve(&self.cwd, &self.policy.context.expand_home(path));
        target.map(Named::of).map_err(|cause| {
            (
                Code::PathRequired,
                format!("The path cannot be resolved: {cause}."),
            )
        })
    }

    fn files(&self, usage: Use, capability: Capability) -> Result<Request, Refusal> {
        let mut written: Vec<PathBuf> = self
            .written_paths()?
            .into_iter()
            .map(PathBuf::from)
            .collect();
        if written.is_empty() {
            let defaults = matches!(capability, Capability::Search | Capability::Glob)
                && !self.is_path_scope
                && self.input["path"].is_null();
            if !defaults {
                return Err((Code::PathRequired, "The call names no path.".into()));
            }
            written.push(".".into());
        }
        if capability == Capability::Glob && !self.input["pattern"].is_null() {
            let pattern = self.input["pattern"]
                .as_str()
                .ok_or_else(|| invalid("The call's `pattern` is not text."))?;
            if !glob::stays_beneath_its_start(short_path(pattern)?) {
                return Err(invalid(glob::MAY_LEAVE));
            }
            let fixed = self.policy.context.expand_home(&fixed_part(pattern));
            written = written.iter().map(|folder| folder.join(&fixed)).collect();
        }
        self.on_paths(usage, written)
    }

    fn on_paths(&self, usage: Use, written: Vec<PathBuf>) -> Result<Request, Refusal> {
        Ok(Request::Files(usage, self.resolve_all(written)?))
    }

    fn resolve_all(&self, mut written: Vec<PathBuf>) -> Result<Vec<Named<Target>>, Refusal> {
        if written.len() > MAX_PATHS {
            return Err(invalid("The call names more than 1,000 paths."));
        }
        // The tool may start its paths from a folder of its own.
        if let Some(cwd) = self.input["cwd"].as_str() {
            let relative = written
                .iter()
                .filter(|path| path.is_relative() && *path != Path::new(cwd));
            written.extend(
                relative
                    .map(|path| Path::new(cwd).join(path))
                    .collect::<Vec<_>>(),
            );
        }
        if self.by_client {
            written = written
                .iter()
                .flat_map(|path| self.readings(path))
                .collect();
        }
        written.iter().map(|path| self.resolve(path)).collect()
    }

    /// Each path that a client may make of one as written: they trim it, drop marks and escapes,
    /// and take `..` as text.
    fn readings(&self, path: &Path) -> Vec<PathBuf> {
        let tidyings: [fn(&str) -> String; 5] = [
            |text| text.trim().into(),
            |text| text.trim_start_matches("file://").into(),
            |text| text.trim_start_matches('@').into(),
            |text| {
                percent_encoding::percent_decode_str(text)
                    .decode_utf8_lossy()
                    .into()
            },
            |text| {
                if cfg!(windows) {
                    text.into()
                } else {
                    text.replace('\\', "")
                }
            },
        ];
        let mut texts = vec![path.to_string_lossy().into_owned()];
        for tidy in tidyings {
            let new: Vec<String> = texts
                .iter()
                .map(|text| tidy(text))
                .filter(|text| !texts.contains(text))
                .collect();
            texts.extend(new);
        }
        let climbing = texts.iter().filter(|text| text.contains(".."));
        let collapsed = climbing
            .map(|text| lexical(&self.cwd, &self.policy.context.expand_home(text.as_ref())));
        texts.iter().map(PathBuf::from).chain(collapsed).collect()
    }

    fn patch(&self) -> Result<Request, Refusal> {
        let (mut paths, mut only_adds) = (self.written_paths()?, true);
        let named = paths.len();
        // Clients give the patch under many names, bare, or in a list of words.
        for (more, adds) in all_texts(self.input).into_iter().map(patch::paths) {
            only_adds &= adds || more.is_empty();
            for path in more.into_iter().take(MAX_PATHS + 1) {
                paths.push(short_path(path)?);
            }
        }
        if paths.is_empty() {
            return Err((Code::PathRequired, "The patch names no path.".into()));
        }
        self.on_paths(
            if only_adds && named == 0 {
                Use::Write
            } else {
                Use::Edit
            },
            paths.into_iter().map(PathBuf::from).collect(),
        )
    }

    /// Every address that the tool could fetch. Gemini CLI's takes them from its `prompt`, with or
    /// without a `url`.
    fn fetch(&self, tool: &str) -> Result<Request, Refusal> {
        let mut written = [self.texts("url")?, self.texts("urls")?].concat();
        if written.is_empty() || tools::fetches_from_prompt(tool) {
            let words = self
                .texts("prompt")?
                .into_iter()
                .flat_map(|prompt| prompt.split(is_javascript_space));
            let addresses = words
                .filter(|word| word.contains("://"))
                .take(MAX_PATHS + 1);
            written.extend(
                addresses.map(|word| word.trim_start_matches(|each: char| !each.is_alphabetic())),
            );
        }
        if written.is_empty() {
            return Err(invalid("The call has no `url`."));
        } else if written.len() > MAX_PATHS {
            return Err(invalid("The call names more than 1,000 addresses."));
        } else if written.iter().map(|each| each.len()).sum::<usize>() > MAX_ADDRESS_BYTES {
            return Err(invalid("The call's addresses are longer than 1 MiB."));
        }
        let named = |text| {
            let address = Address::parse(text).map_err(|cause| {
                (
                    Code::UrlInvalid,
                    format!("This cannot be fetched: {cause}."),
                )
            })?;
            Ok(Named {
                name: address.to_string().into(),
                subject: address,
            })
        };
        written
            .into_iter()
            .map(named)
            .collect::<Result<_, _>>()
            .map(Request::Fetch)
    }

    /// A field that holds a text, a list of texts, or nothing.
    fn texts(&self, field: &str) -> Result<Vec<&str>, Refusal> {
        let items = match &self.input[field] {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        let texts: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
        texts.ok_or_else(|| invalid(&format!("The call's `{field}` is not text.")))
    }

    fn other(
        &self,
        server: Option<String>,
        tool: String,
        delegates: bool,
    ) -> Result<Request, Refusal> {
        if server.as_ref().is_some_and(String::is_empty) || tool.is_empty() {
            return Err(invalid("An MCP call needs a server and a tool."));
        }
        if self.is_path_scope && !self.input.is_object() && !self.input.is_null() {
            return Err(invalid(
                "The call's input is not an object, so its paths cannot be told.",
            ));
        }
        let written = if self.is_path_scope && !delegates {
            self.written_paths()?
        } else {
            Vec::new()
        };
        let paths = self.resolve_all(written.into_iter().map(PathBuf::from).collect())?;
        let name = server
            .as_ref()
            .map_or_else(|| tool.clone(), |server| format!("{server}/{tool}"))
            .into();
        Ok(Request::Other {
            server,
            tool: Named {
                subject: tool,
                name,
            },
            delegates,
            paths,
        })
    }
}
