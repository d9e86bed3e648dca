//! Any text is read or refused as the settings of git and of the package managers, as a remote's
//! address, as a message, and as something to mask.
#![no_main]

use std::sync::LazyLock;

use pinfold_engine::call::outline;
use pinfold_engine::mask::Mask;
use pinfold_policy::formats::Format;
use pinfold_policy::git::{Remote, Transport, parse_config, without_login};
use pinfold_policy::{HostContext, Policy, Source, registry_logins};

const FILES: [&str; 4] = [
    ".npmrc",
    ".netrc",
    ".config/pip/pip.conf",
    ".cargo/config.toml",
];

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let layer = Format::Toml.parse(
        "version = 1\n[network]\nallow = ['*']",
        Source::User(std::path::Path::new("/p.toml").into()),
    );
    Policy::compose(vec![layer.unwrap()], HostContext::of_process(None).unwrap()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    parse_config(bytes);
    without_login(&text);
    if let Some(remote) = Remote::parse(&text).filter(|remote| remote.transport == Transport::Ssh) {
        assert!(!remote.destination().starts_with('-') && !remote.path.contains('\''));
    }
    outline(bytes, 2);
    Mask::of(&POLICY).apply_and_cut(&text);
    // `fuzz/run` makes a throwaway home, and this must not write to any other.
    let home = &POLICY.context.home;
    assert!(home.join("throwaway").exists());
    for file in FILES.map(|name| home.join(name)) {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, bytes).unwrap();
    }
    registry_logins(&POLICY);
});
