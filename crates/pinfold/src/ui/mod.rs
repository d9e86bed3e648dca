//! The local page. Its files are public and hold no data; everything else needs the token of this
//! run.

mod api;
mod command;
mod conversations;
mod editor;
mod error;
mod feed;
mod http;
mod server;

use self::api::Api;
pub(crate) use self::command::Ui;
pub(crate) use self::error::PageError;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, type and content.
const FILES: &[(&str, &str, &str)] = &[
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    (
        "/style.css",
        "text/css; charset=utf-8",
        include_str!("page/style.css"),
    ),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/activity.js", SCRIPT, include_str!("page/activity.js")),
    ("/approvals.js", SCRIPT, include_str!("page/approvals.js")),
    ("/clients.js", SCRIPT, include_str!("page/clients.js")),
    (
        "/conversations.js",
        SCRIPT,
        include_str!("page/conversations.js"),
    ),
    ("/policy.js", SCRIPT, include_str!("page/policy.js")),
    ("/settings.js", SCRIPT, include_str!("page/settings.js")),
    ("/editor.js", SCRIPT, include_str!("page/editor.js")),
];
