//! Clones through the broker beside direct ones. Needs Node, OpenSSL and OpenSSH's server.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::fixture::User;
use crate::timing::{medians, memory_row, row, time};
use crate::world::World;

/// The peak memory in MiB of the broker that serves this home, while `work` runs.
fn with_brokers_peak<T>(world: &World, work: impl FnOnce() -> T) -> (T, f64) {
    let (is_done, home) = (
        AtomicBool::new(false),
        format!("HOME={}\0", world.home.display()),
    );
    let peak_of = |process: fs::DirEntry| {
        let read = |name| fs::read_to_string(process.path().join(name)).ok();
        let is_broker = read("cmdline")? == "/proc/self/exe\0" && read("environ")?.contains(&home);
        read("status")
            .filter(|_| is_broker)?
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<u32>()
            .ok()
    };
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = None;
            while !is_done.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(500));
                peak = peak.max(
                    fs::read_dir("/proc")
                        .unwrap()
                        .flatten()
                        .filter_map(peak_of)
                        .max(),
                );
            }
            f64::from(peak.expect("no broker was seen")) / 1024.0
        });
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        (result, watcher.join().unwrap())
    })
}

pub(crate) fn run() {
    let world = World::new(User::Same);
    world.far(
        "git init -qb main large; cd large; for n in $(seq 500); do head -c 1000000 /dev/urandom > $n; done
        git config core.compression 0; git add .; git -c user.name=T -c user.email=t@example.com commit -qm large
        git repack -qad --window=0; mv .git ../me/large.git; cd ..; rm -r large; git -C me/large.git config core.bare true",
    );
    let with_logins = |mut command: Command| time(command.envs(world.variables.clone()));
    for (start, name) in world.transports().iter().zip(["HTTPS", "SSH"]) {
        let line = format!("git clone -q {start}me/large.git");
        let clone = |index| {
            world.host("rm -rf large ~/.local/state");
            let mut direct = world.program("sh");
            direct.args(["-c", &line]);
            with_logins(if index == 0 {
                direct
            } else {
                world.command(&["shell", "--mode=guarded-yolo", "-c", &line])
            })
        };
        let ([direct, brokered], peak) = with_brokers_peak(&world, || medians(3, clone));
        row(
            &format!("Broker: a 500 MB clone over {name}"),
            brokered,
            ("direct", direct),
            1.3,
        );
        memory_row("Peak memory of the broker meanwhile", peak, 30.0);
    }
    let table = "[[credential]]\nname = 'a'\nhosts = ['api.test']\nfrom = { env = 'A' }";
    let [without, with] = medians(200, |index| {
        world.policy(["", table][index]);
        with_logins(world.command(&["run", "--", "/bin/true"]))
    });
    row(
        "Broker: launch with a credential that is not used",
        with,
        ("none declared", without),
        1.1,
    );
}
