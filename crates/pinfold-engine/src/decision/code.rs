//! The stable codes of decisions.

/// The stable code of a [`Decision`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Code {
    /// The call may go ahead.
    Allow,
    /// A deny rule or a denied place matches.
    RuleDenied,
    /// An ask rule matches.
    RuleAsk,
    /// No grant or rule covers the call.
    NotCovered,
    /// A managed source lets nobody grant the path.
    ManagedCeiling,
    /// The most specific place does not give this access.
    PathReadOnly,
    /// The path can make the host run code.
    PathProtected,
    /// The path is Pinfold's own.
    PathPinfold,
    /// A file tool names no path that can be resolved.
    PathRequired,
    /// A path scope refuses the path.
    PathScopeDenied,
    /// The policy refuses every shell call.
    ShellScopeDenied,
    /// The profile refuses a line with a shell metacharacter.
    ShellMetacharacter,
    /// The profile refuses a line that sets a variable which changes what runs.
    ShellEnvironment,
    /// The line needs paths, hosts or credentials beyond the sandbox.
    ShellExternal,
    /// The line can lose work or do damage.
    ShellHarmful,
    /// Auto-run is off, and no rule allows the line.
    ShellAskMode,
    /// There is no sandbox, and no rule allows the line.
    ShellNoSandbox,
    /// The line is past the limits of size or nesting.
    ShellTooComplex,
    /// There is no sandbox, and the policy requires one.
    SandboxRequired,
    /// The line needs the host, and the policy lets nothing run there.
    HostForbidden,
    /// The address is malformed, is not `http` or `https`, or carries credentials.
    UrlInvalid,
    /// The address is on this machine or a private network, and no rule names its host.
    UrlPrivate,
    /// One of the agent client's own rules stops the line.
    ClientRule,
    /// A client's search would look into a file that may not be read.
    SearchWithheld,
    /// An MCP tool's definition is not the one that was approved.
    McpChanged,
    /// There is no sandbox, the line can do harm, and the classifier takes it to reach outside the
    /// project.
    StrictDenied,
    /// Preparing a project always needs the person's approval.
    PreparationAsk,
    /// An agent asks for an operation on the host, in a project that the person has not enrolled.
    NotEnrolled,
    /// The call cannot be understood.
    InvalidCall,
}
