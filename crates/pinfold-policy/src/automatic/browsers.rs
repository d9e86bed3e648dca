//! The browsers that a person has downloaded for tests. Tests in any language start them, so they
//! are granted whatever the command.

use std::fs;

use super::collector::Collector;
use super::toolchains::Location;
use crate::access::Rights;
use crate::origin::{Origin, Source};

const PLAYWRIGHT: Location = &["$PLAYWRIGHT_BROWSERS_PATH", "{cache}/ms-playwright"];
/// How the names of Playwright's downloads start. Its own tools keep logged-in profiles beside
/// them.
const PLAYWRIGHT_DOWNLOADS: &[&str] = &["chromium", "firefox", "webkit", "ffmpeg"];
const PUPPETEER: Location = &["$PUPPETEER_CACHE_DIR", ".cache/puppeteer"];
/// Files that mark the folder of a program as a browser's own: Chromium's and Firefox's.
const BESIDE_A_BROWSER: &[&str] = &["icudtl.dat", "libxul.so"];

impl Collector<'_> {
    pub(super) fn grant_test_browsers(&mut self) {
        let mut places = Vec::from_iter(self.locate(PUPPETEER).map(|(folder, _)| folder));
        if let Some((folder, _)) = self.locate(PLAYWRIGHT) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let starts = |start: &&str| name.to_string_lossy().starts_with(start);
                if PLAYWRIGHT_DOWNLOADS.iter().any(starts) {
                    places.push(entry.path());
                }
            }
        }
        if let Some(program) = self.context.path_variable("PUPPETEER_EXECUTABLE_PATH") {
            if let Ok(real) = program.canonicalize()
                && let Some(folder) = real.parent()
                && BESIDE_A_BROWSER
                    .iter()
                    .any(|name| folder.join(name).exists())
            {
                places.push(folder.into());
            }
            places.push(program.into());
        }
        let origin = Origin::automatic(Source::DevTools, "test browsers");
        for place in places {
            self.grant_tool(Rights::READ, &place, &origin);
        }
    }
}
