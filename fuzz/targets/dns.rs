//! Any query to the sandbox's name server gets no reply, or one whose address leads back to a plain
//! host name. The server is private to its crate, so its source is compiled in here.
#![no_main]
#![allow(dead_code, reason = "the sandbox uses the rest")]
#![allow(unfulfilled_lint_expectations, reason = "nothing here is public")]

#[path = "../../crates/pinfold-sandbox/src/outcome.rs"]
mod outcome;
#[path = "../../crates/pinfold-sandbox/src/net/resolver.rs"]
mod resolver;

use std::net::Ipv4Addr;

libfuzzer_sys::fuzz_target!(|query: &[u8]| {
    let names = resolver::Resolver::new().unwrap();
    let Some(reply) = names.reply(query) else {
        return;
    };
    assert!(reply[..2] == query[..2] && reply[2] & 0x80 != 0 && reply.len() <= query.len() + 16);
    let address = Ipv4Addr::from(*reply.last_chunk::<4>().unwrap());
    if reply[7] == 1 && !address.is_loopback() {
        let name = names.name_at(address).unwrap();
        assert!(
            name.bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"/@*".contains(&byte)),
            "{name:?}"
        );
        assert_eq!(pinfold_policy::normal_host(&name), Some(name));
    }
});
