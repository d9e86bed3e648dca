//! The risks and needs that a command line can have. The table gives each its id and its one
//! sentence, so a concern without a sentence does not compile.

use serde::Serialize;

use crate::precedence::precedence;

/// How much damage a line could do, judged by its text alone. Greater is worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Harm {
    /// Nothing is lost or damaged.
    Allow,
    /// It can lose work or data, so the person should see it first.
    Prompt,
    /// It is catastrophic.
    Deny,
}

precedence! { Harm: Self::Allow => 0, Self::Prompt => 1, Self::Deny => 2 }

/// What a command needs in order to work. The greater needs more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only the sandbox.
    Inside,
    /// Perhaps more, which the sandbox will tell.
    Unclear,
    /// Known paths or hosts beyond the sandbox.
    Wider,
    /// Credentials, privileges or services of the host.
    Host,
}

// A line needs as much as its most demanding finding.
precedence! { Reach: Self::Inside => 0, Self::Unclear => 1, Self::Wider => 2, Self::Host => 3 }

macro_rules! concerns {
    ($($name:ident $id:literal $reach:ident $harm:ident $sentence:literal)*) => {
        /// A risk or a need of a command line.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Concern {
            $(#[doc = $sentence] $name,)*
        }

        impl Concern {
            /// Every concern.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The stable id.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id,)* }
            }

            /// One plain sentence.
            pub fn sentence(self) -> &'static str {
                match self { $(Self::$name => $sentence,)* }
            }

            /// What it needs.
            pub fn reach(self) -> Reach {
                match self { $(Self::$name => Reach::$reach,)* }
            }

            /// How bad it is.
            pub fn harm(self) -> Harm {
                match self { $(Self::$name => Harm::$harm,)* }
            }
        }
    };
}

concerns! {
    TooComplex "too-complex" Unclear Deny "Is too long or too deeply nested to be checked."
    Unparsed "unparsed" Unclear Prompt "Is not valid shell syntax, so what it does is unknown."
    ComputedCommand "computed-command" Unclear Prompt "Runs a command that is only known once the line runs."
    PipedCode "piped-code" Unclear Prompt "Runs code that it downloads, decodes or computes."
    UnreadScript "unread-script" Unclear Prompt "Runs a script that is too long or too deeply nested to be checked, or does not parse."
    OpaqueCode "opaque-code" Unclear Allow "Runs code whose effects only the sandbox will show."
    MayUseNetwork "may-use-network" Unclear Allow "May need the network."

    Network "network" Wider Allow "Connects to the network."
    Upload "upload" Wider Allow "Sends data from this machine."
    PackageInstall "package-install" Wider Allow "Downloads packages, which can run their own code."
    UnknownHost "unknown-host" Host Allow "Connects to a host that the line does not plainly name."
    RemoteLogin "remote-login" Host Allow "Logs in to another machine with your keys."
    GitFetch "git-fetch" Host Allow "Fetches from a remote repository with your credentials."
    GitPush "git-push" Host Allow "Sends commits to a remote repository."
    GitWorktree "git-worktree" Host Allow "Sets up a git checkout, which writes protected pointers."
    GitHooks "git-hooks" Unclear Allow "Installs git hooks, which also run when you use git yourself."
    ForgeRead "forge-read" Host Allow "Reads from the code forge with your credentials."
    ForgePost "forge-post" Host Allow "Posts to the code forge in your name."
    HostService "host-service" Host Allow "Uses a service of this machine or your cluster credentials."
    HostInstall "host-install" Host Allow "Installs software outside the project."
    Desktop "desktop" Host Allow "Opens something on your desktop, or uses its clipboard."
    ForeignShell "foreign-shell" Host Allow "Is for PowerShell or cmd, which Pinfold can neither read fully nor contain."
    Privilege "privilege" Host Allow "Runs with another user's privileges."
    OutsideRead "outside-read" Wider Allow "Reads outside the project."
    OutsideWrite "outside-write" Wider Allow "Writes outside the project."

    Delete "delete" Inside Prompt "Deletes files."
    DiscardChanges "git-discard" Inside Prompt "Discards uncommitted work."
    DropCommits "git-drop-commits" Inside Prompt "Drops commits or stashes."
    RewriteHistory "git-rewrite-history" Inside Prompt "Rewrites git's history, or removes the means to recover it."
    UnknownTarget "unknown-target" Unclear Prompt "Deletes or overwrites a path that is only known once the line runs."
    Overwrite "overwrite" Inside Prompt "Overwrites a file's content in place."
    WidePermissions "wide-permissions" Inside Prompt "Changes who may use many files, or lets everyone write."
    ForcePush "git-force-push" Host Prompt "Overwrites or deletes history on a remote repository."
    GitSettings "git-settings" Host Prompt "Changes a git setting that can run code, or that holds beyond the project."
    ForgeChange "forge-change" Host Prompt "Changes or deletes something on the code forge."
    Publish "publish" Host Prompt "Publishes or withdraws a package or an image."
    DestroyRemote "destroy-remote" Host Prompt "Deletes or replaces cloud, cluster or infrastructure resources."
    DestroyContainers "destroy-containers" Host Prompt "Deletes containers, images or their volumes."
    DestroyData "destroy-data" Unclear Prompt "Deletes or overwrites data in a database."
    ChangeSystem "change-system" Host Prompt "Changes this machine's services, software or settings."
    EndProcesses "end-processes" Unclear Prompt "Ends every process whose command line matches."
    SensitiveWrite "sensitive-write" Wider Prompt "Writes to credentials, start-up files or the system's own files."
    ShowCredential "show-credential" Host Prompt "Prints or exports a stored credential."

    Catastrophic "catastrophic" Inside Deny "Destroys a whole project, a home folder or a part of the system."
    DestroyDisk "destroy-disk" Host Deny "Erases or repartitions a disk."
    DestroyBackups "destroy-backups" Host Deny "Destroys backups, keychains or the system's logs."
    DisableSecurity "disable-security" Host Deny "Turns off a protection of the system, or changes who can log in."
    StopMachine "stop-machine" Host Deny "Shuts the machine down, or ends all of its processes."
    ForkBomb "fork-bomb" Inside Deny "Starts copies of itself without end."
    ReadCredential "read-credential" Host Deny "Reads credentials outside the project."
    ReadEverything "read-everything" Inside Deny "Lists or reads a place as broad as the home folder or the whole disk."
    ChangePinfold "change-pinfold" Host Deny "Changes Pinfold's own policy, records or processes."
}
