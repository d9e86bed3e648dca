//! The page in Chromium. The steps are in `browser.cjs`.

use std::path::PathBuf;

use crate::fixture::{Fixture, said, skip};
use crate::page::Page;

const MANAGED: &str = "version = 1\nrules = ['!Read(**/*.pem)']\n[sandbox]\nallow_bypass = false\n";

#[test]
fn a_person_can_watch_answer_and_edit_in_a_browser() {
    let tools = std::env::var_os("PINFOLD_TEST_PAGE_TOOLS")
        .map(|folder| PathBuf::from(folder).join("node_modules"));
    let Some(modules) = tools.filter(|modules| modules.is_dir()) else {
        return skip(
            "run `.ci/install-page-tools FOLDER`, and set PINFOLD_TEST_PAGE_TOOLS to that folder",
        );
    };
    let fixture = Fixture::new();
    let managed = fixture.write("managed.toml", MANAGED);
    let page = Page::open(&fixture, &["--managed", managed.to_str().unwrap()]);
    let mut node = fixture.program("node");
    node.env("NODE_PATH", modules)
        .env("PATH", std::env::var_os("PATH").unwrap());
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ui/browser.cjs"))
        .arg(&fixture.binary)
        .arg(&page.address);
    let ran = said(&mut node);
    assert!(
        ran.status == 0 && ran.out.ends_with("done\n"),
        "{}{}",
        ran.out,
        ran.err
    );
}
