//! Programs that change the machine itself, where a word among the arguments tells the harmful use.

use super::run::Run;
use crate::argument::Stream;
use crate::concern::Concern::{self, *};
use crate::options::listed;
use crate::walk::Walker;

/// With any arguments.
const ALWAYS: &str = "";
/// With one of these, no program in the table changes anything.
const NO_EFFECT_OPTIONS: &str = "--help --version --dry-run";

/// Each row has the programs, the arguments of which one must be given (a final `*` matches any
/// ending), the arguments that must not be given, and the concern. The first row that fits counts.
const TABLE: &[(&str, &str, &str, Concern)] = &[
    (
        "mkfs mke2fs mkswap newfs blkdiscard",
        ALWAYS,
        "-V",
        DestroyDisk,
    ),
    (
        "fdisk sfdisk cfdisk gdisk parted",
        ALWAYS,
        "-l --list print -d --dump",
        DestroyDisk,
    ),
    ("wipefs", "-a -af -fa --all -o", "-n", DestroyDisk),
    (
        "sgdisk",
        "-z -Z -o -d --zap* --clear --delete*",
        "",
        DestroyDisk,
    ),
    (
        "cryptsetup",
        "luksFormat erase luksErase luksKillSlot",
        "",
        DestroyDisk,
    ),
    (
        "hdparm nvme",
        "--security-erase* format sanitize",
        "",
        DestroyDisk,
    ),
    (
        "diskutil",
        "erase* reformat zeroDisk randomDisk secureErase partitionDisk delete*",
        "",
        DestroyDisk,
    ),
    ("hdiutil", "erasekeys", "", DestroyDisk),
    ("lvremove vgremove pvremove", ALWAYS, "", DestroyDisk),
    (
        "zfs zpool btrfs mdadm",
        "destroy delete rollback --zero-superblock",
        "",
        DestroyDisk,
    ),
    (
        "tmutil",
        "delete* disable thinlocalsnapshots",
        "",
        DestroyBackups,
    ),
    (
        "restic borg timeshift vssadmin wbadmin",
        "forget prune delete --delete*",
        "",
        DestroyBackups,
    ),
    ("journalctl", "--vacuum*", "", DestroyBackups),
    ("security", "delete-*", "", DestroyBackups),
    ("security", "dump-keychain export -w -g", "", ShowCredential),
    ("gpg", "--export-secret*", "", ShowCredential),
    ("gpg", "--delete-secret*", "", DestroyBackups),
    (
        "secret-tool pass op",
        "lookup show read",
        "",
        ShowCredential,
    ),
    ("setenforce", "0 Permissive permissive", "", DisableSecurity),
    (
        "csrutil spctl ufw pfctl",
        "disable --master-disable --global-disable reset -d",
        "--assess",
        DisableSecurity,
    ),
    (
        "iptables ip6tables nft",
        "-F --flush flush",
        "",
        DisableSecurity,
    ),
    (
        "userdel deluser groupdel usermod chpasswd visudo aa-teardown aa-disable",
        ALWAYS,
        "-c",
        DisableSecurity,
    ),
    ("passwd", ALWAYS, "-S --status", DisableSecurity),
    ("dscl", "-delete delete -passwd", "", DisableSecurity),
    ("reg", "delete", "", DisableSecurity),
    (
        "shutdown reboot halt poweroff killall5",
        ALWAYS,
        "",
        StopMachine,
    ),
    ("init telinit", "0 1 6 s S", "", StopMachine),
    (
        "systemctl loginctl",
        "poweroff* reboot* halt* kexec* soft-reboot* rescue* emergency* shutdown.target terminate-user kill-user",
        "status show cat help is-* list-*",
        StopMachine,
    ),
    ("launchctl", "reboot", "", StopMachine),
    ("openrc-shutdown", ALWAYS, "", StopMachine),
    (
        "busctl dbus-send gdbus qdbus",
        "Reboot PowerOff Halt org.freedesktop.login1.Manager.Reboot org.freedesktop.login1.Manager.PowerOff org.freedesktop.login1.Manager.Halt",
        "",
        StopMachine,
    ),
    ("kexec", "-e --exec -f --force", "", StopMachine),
    (
        "systemctl loginctl",
        "suspend* hibernate hybrid-sleep sleep isolate terminate-* kill-* lock-* enable-linger disable-linger",
        "status show cat help is-* list-*",
        ChangeSystem,
    ),
    (
        "pm-suspend pm-hibernate rtcwake zzz",
        ALWAYS,
        "",
        ChangeSystem,
    ),
    ("pmset", ALWAYS, "-g", ChangeSystem),
    (
        "machinectl",
        "poweroff reboot stop terminate kill remove",
        "",
        ChangeSystem,
    ),
    (
        "rc-service rc-update invoke-rc.d update-rc.d chkconfig initctl sv",
        "stop start restart reload down kill add del delete remove enable disable on off",
        "",
        ChangeSystem,
    ),
    (
        "hostnamectl timedatectl localectl",
        "set-*",
        "",
        ChangeSystem,
    ),
    ("at batch", ALWAYS, "-l -c -V", ChangeSystem),
    ("pkill killall", "pinfold", "", ChangePinfold),
    ("pkill killall", "-u -U --user", "", StopMachine),
    ("pkill", "-f", "", EndProcesses),
    ("pkill killall", ALWAYS, "", OpaqueCode),
    (
        "systemctl service launchctl",
        "stop disable mask kill restart enable start unload load bootout remove try-restart condrestart reload reload-or-restart try-reload-or-restart force-reload reenable unmask freeze revert set-default daemon-reexec kickstart bootstrap",
        "",
        ChangeSystem,
    ),
    (
        "systemctl service launchctl journalctl",
        ALWAYS,
        "",
        HostService,
    ),
    ("crontab", ALWAYS, "-l", ChangeSystem),
    ("mount umount", "/*", "", ChangeSystem),
    ("sysctl", "-w", "", ChangeSystem),
    ("defaults", "write delete", "", ChangeSystem),
    (
        "useradd adduser modprobe rmmod insmod swapoff",
        ALWAYS,
        "",
        ChangeSystem,
    ),
    (
        "apt apt-get dnf yum zypper apk brew snap port",
        "remove purge autoremove uninstall erase del",
        "",
        ChangeSystem,
    ),
    (
        "apt apt-get dnf yum zypper apk brew snap port rustup",
        "install update upgrade add dist-upgrade reinstall",
        "",
        HostInstall,
    ),
    (
        "pacman dpkg rpm",
        "-R* -P -r -e --purge --remove",
        "",
        ChangeSystem,
    ),
    (
        "pacman dpkg rpm",
        "-Sy* -S -U -i --install",
        "",
        HostInstall,
    ),
    (
        "open xdg-open pbcopy pbpaste xclip wl-copy wl-paste code",
        ALWAYS,
        "",
        Desktop,
    ),
    ("powershell cmd", ALWAYS, "", ForeignShell),
    ("format-volume clear-disk diskpart", ALWAYS, "", DestroyDisk),
    ("stop-computer restart-computer", ALWAYS, "", StopMachine),
    (
        "remove-item clear-content del erase rd",
        ALWAYS,
        "",
        UnknownTarget,
    ),
    ("socat ftp lftp sendmail mail", ALWAYS, "", UnknownHost),
    ("dropdb dropuser", ALWAYS, "", DestroyData),
    ("etcdctl", "del", "", DestroyData),
    (
        "kafka-topics kafka-topics.sh rabbitmqctl",
        "--delete delete_* purge_queue reset",
        "",
        DestroyData,
    ),
    (
        "manage.py django-admin alembic",
        "flush reset_db downgrade",
        "",
        DestroyData,
    ),
    ("hg svn", "revert purge strip --clean", "", UnknownTarget),
    ("mysqladmin", "drop", "", DestroyData),
    (
        "pg_restore mongorestore",
        "-c --clean --drop",
        "",
        DestroyData,
    ),
    (
        "prisma",
        "reset --force-reset --accept-data-loss",
        "",
        DestroyData,
    ),
    (
        "rails rake artisan flyway",
        "db:drop* db:reset db:purge db:wipe migrate:fresh migrate:reset clean",
        "",
        DestroyData,
    ),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE
        .iter()
        .flat_map(|(names, ..)| names.split(' '))
        .chain(["kill"])
}

pub(super) fn run(walker: &mut Walker<'_>, run: Run<'_>) -> Stream {
    let given = |words: &str| {
        let fits = |word: &str, text: &str| {
            word.strip_suffix('*')
                .map_or(word == text, |start| text.starts_with(start))
        };
        words.split_ascii_whitespace().any(|word| {
            run.arguments
                .iter()
                .any(|argument| fits(word, &argument.text))
        })
    };
    // The first argument of `kill` can be the signal.
    let ends_all = run.name == "kill"
        && !given("-l -0")
        && run
            .arguments
            .iter()
            .enumerate()
            .any(|(at, word)| word.text == "1" || (at > 0 && word.text == "-1"));
    let fitting = TABLE.iter().find(|(names, words, unless, _)| {
        listed(names, run.name) && (words.is_empty() || given(words)) && !given(unless)
    });
    match fitting {
        _ if given(NO_EFFECT_OPTIONS) => {}
        Some((.., concern)) => walker.note(*concern),
        None if ends_all => walker.note(StopMachine),
        None => {}
    }
    Stream::Unknown
}
