//! Running commands through the Rust API.

use std::io::{Read, pipe};
use std::sync::Barrier;
use std::thread;

use pinfold::{Attempt, Policy};

use crate::fixture::{User, with_sandbox};

const THREADS: u8 = 6;

#[test]
fn commands_run_from_several_threads_at_once_each_with_its_own_outcome() {
    with_sandbox(|fixture| {
        if fixture.user != User::Same {
            return;
        }
        let policy = Policy::builder()
            .project(&fixture.project)
            .deny("**/*.pem")
            .build()
            .unwrap();
        let start = Barrier::new(THREADS.into());
        let run = |number: u8| {
            let (mut output, writer) = pipe().unwrap();
            let script = "exec 2>/dev/null; echo $N > $TMPDIR/own; touch $N.txt $N.pem; cat $TMPDIR/own; exit $N";
            let command = policy
                .command("/bin/sh")
                .args(["-c", script])
                .env("N", number.to_string());
            let outcome = command.stdout(writer).run().unwrap();
            let mut text = String::new();
            output.read_to_string(&mut text).unwrap();
            assert_eq!((outcome.status(), text), (number, format!("{number}\n")));
            let blocks: Vec<_> = outcome
                .blocks()
                .iter()
                .map(|block| (block.attempt(), block.target()))
                .collect();
            assert_eq!(
                blocks,
                [(
                    Attempt::Write,
                    fixture.project.join(format!("{number}.pem")).as_os_str()
                )]
            );
            assert!(fixture.exists(&format!("project/{number}.txt")));
        };
        thread::scope(|scope| {
            for number in 0..THREADS {
                let (start, run) = (&start, &run);
                scope.spawn(move || {
                    start.wait();
                    (0..10).for_each(|_| run(number));
                });
            }
        });
    });
}
