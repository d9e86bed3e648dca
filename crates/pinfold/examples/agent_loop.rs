//! An agent loop that asks, runs with a time limit and reads the ledger: `cargo run --example
//! agent_loop -- 'LINE'...`.

use std::io::{self, Write};
use std::time::Duration;

use pinfold::{Answer, Engine, Error, Question, RunOptions, Stop};

/// An agent's text is escaped, so that it cannot drive the terminal.
fn ask(question: &Question) -> Answer {
    println!("{} {:?}", question.title, question.subject);
    print!("{} [y/N] ", question.explanation().escape_debug());
    let _ = io::stdout().flush();
    match io::stdin().lines().next() {
        Some(Ok(answer)) if answer.trim() == "y" => Answer::Once,
        _ => Answer::No,
    }
}

fn main() -> Result<(), Error> {
    let session = format!("agent-loop-{}", std::process::id());
    let engine = Engine::load(".")?
        .named("agent-loop")
        .in_session(&session)?;
    let options = RunOptions::new()
        .timeout(Duration::from_secs(10))
        .capture(64 << 10)
        .merge_stderr();

    // A real agent would get each line from its model, and hand the result back to it.
    for line in std::env::args().skip(1) {
        match engine.shell(&line, &options, &mut ask) {
            Ok(outcome) if outcome.stopped() == Some(Stop::TimedOut) => {
                println!("it took too long")
            }
            Ok(outcome) => {
                println!(
                    "status {}: {:?}",
                    outcome.status(),
                    String::from_utf8_lossy(outcome.stdout())
                );
                outcome
                    .notes()
                    .iter()
                    .for_each(|note| println!("{}", note.escape_debug()));
            }
            Err(refusal @ (Error::Denied(_) | Error::Declined(_))) => {
                println!("{:?}", refusal.to_string())
            }
            Err(failure) => return Err(failure),
        }
    }
    engine.end_session()?;

    for record in engine.ledger().records()?.readable() {
        let record = record?;
        if record.session.as_ref() == Some(&session) {
            println!(
                "{} {:5} by {:?}: {:?}",
                record.time, record.verdict, record.decider, record.subject
            );
        }
    }
    Ok(())
}
