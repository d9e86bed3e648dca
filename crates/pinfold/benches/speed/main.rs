//! Every published figure: `cargo bench`, or `cargo bench -- launch` for one part.
//!
//! Each figure is a ratio of medians from one run, in which the contenders take turns.

#![cfg_attr(not(target_os = "linux"), no_main)]
#![cfg(target_os = "linux")]

mod agent;
mod broker;
mod decisions;
#[path = "../../tests/agents/driving.rs"]
mod driving;
#[path = "../../tests/fixture/mod.rs"]
mod fixture;
mod hook;
mod lines;
mod real_work;
mod relay;
mod sandbox;
mod timing;
mod undo;
#[path = "../../tests/broker/world.rs"]
mod world;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if wanted == [sandbox::TIMER] {
        return sandbox::serve_as_timer();
    }
    let parts: [(&str, fn()); _] = [
        ("launch", sandbox::launch),
        ("work", sandbox::work),
        ("landlock", sandbox::landlock),
        ("peers", sandbox::peers),
        ("hook", hook::run),
        ("decisions", decisions::run),
        ("lines", lines::run),
        ("relay", relay::run),
        ("undo", undo::run),
        ("broker", broker::run),
        ("agent", agent::run),
        ("real", real_work::run),
    ];
    println!("| Measure | Pinfold | Compared with | Ratio | Target |\n|---|---|---|---|---|");
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part();
        }
    }
}
