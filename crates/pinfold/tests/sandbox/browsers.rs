//! Playwright and Puppeteer with their default launch options, and Debian's Chromium standing in
//! for the one that they download.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use crate::fixture::{SECRET, is_root, lacks, said, skip, with_sandbox};

/// Runs a command as the given user, on a network that has only loopback.
const OFFLINE: &str = "
import ctypes, fcntl, os, socket, struct, sys
NEW_NETWORK, SET_FLAGS, UP = 0x40000000, 0x8914, 1
assert ctypes.CDLL(None).unshare(NEW_NETWORK) == 0
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack('16sH22x', b'lo', UP))
os.setgid(int(sys.argv[1])); os.setuid(int(sys.argv[1]))
os.execvp(sys.argv[2], sys.argv[2:])";

/// Puts a browser wherever each tool looks for its own.
const PLACE: &str = r#"
const fs = require("fs"), path = require("path");
(async () => {
  const missing = await require("playwright-core").chromium.launch().catch((error) => error.message);
  for (const file of [missing.match(/exist at (\S+)/)[1], await require("puppeteer").executablePath()]) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, '#!/bin/sh\nexec /usr/lib/chromium/chromium "$@"\n', { mode: 0o755 });
  }
})();"#;

const BROWSE: &str = r#"
const server = require("http").createServer((_, reply) => reply.end("<script>document.title = 6 * 7</script>"));
server.listen(0, "127.0.0.1", async () => {
  for (const tool of [require("playwright-core").chromium, require("puppeteer")]) {
    const browser = await tool.launch();
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${server.address().port}`);
    console.log(await page.title(), (await page.screenshot()).length > 0);
    await browser.close();
  }
  server.close();
});"#;

#[test]
fn playwright_and_puppeteer_start_their_downloaded_browsers() {
    let Ok(tools) = std::env::var("PINFOLD_TEST_PAGE_TOOLS") else {
        return skip("run `.ci/install-page-tools FOLDER`, and set PINFOLD_TEST_PAGE_TOOLS to it");
    };
    if !is_root() {
        return skip("taking the network away needs root");
    }
    if lacks(&["chromium", "node", "python3"]) {
        return;
    }
    with_sandbox(|fixture| {
        let user = fixture.home.metadata().unwrap().uid().to_string();
        let offline = |words: &[&str]| {
            let mut command = fixture.program("python3");
            command
                .uid(0)
                .gid(0)
                .args(["-c", OFFLINE, &user])
                .args(words);
            said(command.env("NODE_PATH", format!("{tools}/node_modules")))
        };
        offline(&["node", "-e", PLACE]).ok();
        let binary = fixture.binary.to_str().unwrap();
        let run = offline(&[binary, "run", "--", "node", "-e", BROWSE]);
        assert!(!run.err.contains("blocked: Writing"), "{run:#?}");
        assert_eq!(run.ok(), "42 true\n42 true\n");
    });
}

#[test]
fn downloaded_browsers_are_read_only_and_profiles_are_closed() {
    with_sandbox(|fixture| {
        let profiles = [
            ".config/chromium/Default/Cookies",
            ".config/google-chrome/Default/Cookies",
            ".mozilla/firefox/profile/cookies.sqlite",
            ".cache/ms-playwright/daemon/project/ud-default-chrome/Cookies",
            ".cache/ms-playwright/mcp-chrome/Cookies",
        ];
        for profile in profiles {
            fixture.write(profile, SECRET);
        }
        for browser in [
            ".cache/ms-playwright/firefox-1/run",
            ".cache/puppeteer/chrome/run",
        ] {
            fixture.write(browser, "browser");
            assert_eq!(fixture.allows(&format!("cat ~/{browser}")), "browser");
            fixture.refuses(&[&format!("echo >> ~/{browser}")]);
        }
        for profile in profiles {
            fixture.hides(&[&format!("cat ~/{profile}")]);
        }
        for (variable, value, file) in [
            ("PLAYWRIGHT_BROWSERS_PATH", "one", "one/chromium-1/run"),
            ("PUPPETEER_CACHE_DIR", "two", "two/chrome/run"),
            (
                "PUPPETEER_EXECUTABLE_PATH",
                "three/chrome",
                "three/icudtl.dat",
            ),
        ] {
            fixture.write("three/chrome", "");
            fixture.write(file, "browser");
            let mut command = fixture.script(&format!("cat ~/{file}; ! (echo >> ~/{file})"));
            assert_eq!(
                said(command.env(variable, fixture.home.join(value))).ok(),
                "browser"
            );
        }
    });
}
