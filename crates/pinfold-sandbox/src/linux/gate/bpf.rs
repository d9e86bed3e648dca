//! Assembles a seccomp filter from a table of system calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET,
    BPF_W, sock_filter,
};

#[cfg(target_arch = "x86_64")]
const NATIVE_ABI: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const NATIVE_ABI: u32 = 0xC000_00B7;

/// Offsets in `seccomp_data`. Both architectures are little-endian, so an argument starts with its
/// low half.
const NUMBER: u32 = 0;
const ABI: u32 = 4;
const ARGUMENTS: u32 = 16;

#[derive(Debug, Clone, Copy)]
pub(super) enum Action {
    Allow,
    /// Hand the call to the gate.
    Gate,
    Fail(i32),
}

/// A test of the low 32 bits of the argument with this index.
#[derive(Debug, Clone, Copy)]
pub(super) enum Test {
    Is(u32, u32),
    HasAny(u32, u32),
    /// The argument, the mask, and the value under it.
    MaskedIs(u32, u32, u32),
}

/// What happens to one system call: the action of the first test that holds, or else `otherwise`.
#[derive(Debug)]
pub(super) struct Case {
    pub(super) number: i64,
    pub(super) tests: Vec<(Test, Action)>,
    pub(super) otherwise: Action,
}

/// What the filter that is assembled from `cases` does with a call.
pub(super) fn action_for(cases: &[Case], number: i64, arguments: [u64; 6]) -> Action {
    let word = |index: u32| arguments[index as usize] as u32;
    let mut otherwise = Action::Allow;
    for case in cases.iter().filter(|case| case.number == number) {
        for &(test, action) in &case.tests {
            let holds = match test {
                Test::Is(index, value) => word(index) == value,
                Test::HasAny(index, bits) => word(index) & bits != 0,
                Test::MaskedIs(index, mask, value) => word(index) & mask == value,
            };
            if holds {
                return action;
            }
        }
        otherwise = case.otherwise;
    }
    otherwise
}

fn instruction(code: u32, k: u32, if_true: usize, if_false: usize) -> sock_filter {
    let near = |skipped| {
        u8::try_from(skipped).expect("the table of calls is small enough for short jumps")
    };
    sock_filter {
        code: code as u16,
        jt: near(if_true),
        jf: near(if_false),
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn jump(comparison: u32, value: u32, if_true: usize, if_false: usize) -> sock_filter {
    instruction(BPF_JMP | comparison | BPF_K, value, if_true, if_false)
}

fn finish(action: Action) -> sock_filter {
    let value = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Gate => libc::SECCOMP_RET_USER_NOTIF,
        Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
    };
    instruction(BPF_RET | BPF_K, value, 0, 0)
}

/// A filter that allows the calls not listed, except those of a foreign ABI and those from
/// `first_unknown` on. Cases for one call are joined: the tests keep their order, and the last
/// case's `otherwise` holds.
pub(super) fn assemble(mut cases: Vec<Case>, first_unknown: u32) -> Vec<sock_filter> {
    cases.sort_by_key(|case| case.number);
    cases.dedup_by(|later, earlier| {
        if later.number == earlier.number {
            earlier.tests.append(&mut later.tests);
            earlier.otherwise = later.otherwise;
        }
        later.number == earlier.number
    });
    let mut program = vec![
        load(ABI),
        jump(BPF_JEQ, NATIVE_ABI, 0, 2),
        load(NUMBER),
        jump(BPF_JGE, first_unknown, 0, 1),
        finish(Action::Fail(libc::ENOSYS)),
    ];
    program.extend(search(&cases));
    program
}

/// The kernel runs the filter once for every call number when it is installed, so a search makes
/// launching faster.
fn search(cases: &[Case]) -> Vec<sock_filter> {
    if cases.len() > 4 {
        let (lower, upper) = cases.split_at(cases.len() / 2);
        let lower = search(lower);
        let to_upper = match u8::try_from(lower.len()) {
            Ok(_) => vec![jump(BPF_JGE, upper[0].number as u32, lower.len(), 0)],
            Err(_) => vec![
                jump(BPF_JGE, upper[0].number as u32, 0, 1),
                instruction(BPF_JMP | BPF_JA, lower.len() as u32, 0, 0),
            ],
        };
        return [&to_upper[..], &lower, &search(upper)].concat();
    }
    let mut program = Vec::new();
    for case in cases {
        let body = body(case);
        program.push(jump(BPF_JEQ, case.number as u32, 0, body.len()));
        program.extend(body);
    }
    program.push(finish(Action::Allow));
    program
}

fn body(case: &Case) -> Vec<sock_filter> {
    let mut program = Vec::new();
    let mut loaded = None;
    for &(test, action) in &case.tests {
        let (argument, mask, comparison, value) = match test {
            Test::Is(argument, value) => (argument, None, BPF_JEQ, value),
            Test::HasAny(argument, bits) => (argument, None, BPF_JSET, bits),
            Test::MaskedIs(argument, mask, value) => (argument, Some(mask), BPF_JEQ, value),
        };
        if loaded.replace((argument, mask)) != Some((argument, mask)) {
            program.push(load(ARGUMENTS + 8 * argument));
            program.extend(mask.map(|mask| instruction(BPF_ALU | BPF_AND | BPF_K, mask, 0, 0)));
        }
        program.extend([jump(comparison, value, 0, 1), finish(action)]);
    }
    program.push(finish(case.otherwise));
    program
}
