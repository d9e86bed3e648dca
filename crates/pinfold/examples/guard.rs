//! Builds a policy, decides calls from several threads, and runs a command confined: `cargo run
//! --example guard`.

use pinfold::{Call, Policy};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let policy = Policy::builder()
        .read_only(".")
        .deny("**/.env")
        .rule("Url(https://docs.rs/**)")
        .build()?;

    let calls = [
        Call::read("Cargo.toml"),
        Call::read(".env"),
        Call::url("https://example.com/"),
    ];
    std::thread::scope(|threads| {
        for call in &calls {
            threads.spawn(|| {
                let decision = policy.decide(call);
                println!("{:5} {}", decision.verdict(), decision.reasons()[0]);
            });
        }
    });

    let outcome = policy.command("touch").arg("note.txt").run()?;
    println!("touch ended with status {}", outcome.status());
    for block in outcome.blocks() {
        println!(
            "blocked: {} {}",
            block.attempt().name(),
            block.target().display()
        );
    }
    Ok(())
}
