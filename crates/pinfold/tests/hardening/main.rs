//! The sandbox and the ledger under strain: races, kills, a full disk, and a suite that is not
//! ours.

#![cfg(target_os = "linux")]

#[path = "../fixture/mod.rs"]
mod fixture;

mod full_disk;
mod kills;
mod python_suite;
mod races;

use fixture::{Fixture, User, has_namespaces, lacks_sandbox, skip};

/// Gives `test` a fixture for each of the `users`, and the binary's command line in each mode.
fn in_each_mode(
    users: &[User],
    test: impl Fn(&Fixture, &dyn Fn(&[&str]) -> std::process::Command),
) {
    if lacks_sandbox() {
        return;
    }
    for user in users {
        let fixture = &Fixture::of(*user);
        test(fixture, &|arguments| fixture.command(arguments));
        if !has_namespaces() {
            skip("its run with namespaces needs them");
            continue;
        }
        test(fixture, &|arguments| {
            let mut command = fixture.lacking("mounts", &fixture.binary);
            command.args(arguments);
            command
        });
    }
}
