//! A search for the secret from inside, after every kind of credential has been used.

use crate::declared::{CURL, declare};
use crate::fixture::SECRET;
use crate::forge::log_in;
use crate::world::with_world;

#[test]
fn nothing_that_a_command_can_read_holds_the_secret() {
    with_world(|world| {
        world.start_work(&world.transports()[0], "topic");
        log_in(world);
        let in_project = "[[credential]]\nname = 'filed'\nhosts = ['api.test']\nfrom = { file = 'token' }\n[environment]\npass = ['*']";
        declare(world, in_project);
        world.variables.push(("COPY", format!("Bearer {SECRET}")));
        world.write("project/token", SECRET);
        world.write(".npmrc", &format!("//api.test/:_authToken={SECRET}\n"));
        world.write("project/search.py", include_str!("search.py"));
        let backwards: String = SECRET.chars().rev().collect();
        let search = format!("python3 search.py {backwards}");
        world.write(
            "project/Makefile",
            &format!("all:\n\t@{search} ~/.git-credentials ~/.npmrc ~/.config/gh/hosts.yml\n"),
        );
        assert_eq!(
            world
                .approved(&format!(
                    "git push -q origin HEAD && gh api user >user && {CURL} -f $URL/a >a && make"
                ))
                .ok(),
            ""
        );
        assert_eq!(
            world
                .records("request")
                .iter()
                .filter_map(|each| each["credential"].as_str())
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
            3
        );
        world.assert_state_is_clean();
        // The search does find what is there.
        world.write("project/copy", SECRET);
        assert!(world.run(&search).ok().contains("copy"));
    });
}
