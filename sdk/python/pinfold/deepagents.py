"""For Deep Agents: `create_deep_agent(model, backend=backend(engine))`."""

from base64 import b64encode

from deepagents.backends import CompositeBackend, StateBackend
from deepagents.backends.protocol import (
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox
from deepagents.backends.utils import create_file_data, perform_string_replacement, slice_read_response

from ._sync import Engine
from ._types import NotFound, PinfoldError

#: The status of `pinfold shell` for a line that it refuses.
NOT_RUN = 77
#: Deep Agents keeps long results and old messages beneath this path.
ARTIFACTS = "/.deepagents"


def _cause(error: PinfoldError) -> str:
    return "file_not_found" if isinstance(error, NotFound) else str(error)


class _Scripts(BaseSandbox):
    """The SDK's own lines for listing and searching. No answer moves them to the host."""

    def __init__(self, engine: Engine, timeout: float) -> None:
        self._engine, self._timeout = engine, timeout

    @property
    def id(self) -> str:
        return f"pinfold:{self._engine.session or self._engine.project}"

    def _run(self, line: str, timeout: float | None, confined: bool) -> ExecuteResponse:
        try:
            result = self._engine.shell(line, timeout=timeout or self._timeout, merge_stderr=True, confined=confined)
        except PinfoldError as error:
            return ExecuteResponse(str(error), NOT_RUN)
        notes = [*result.notes, "the time is up"] if result.timed_out else result.notes
        # The base class parses the output of its own lines.
        told = "".join(f"pinfold: {note}\n" for note in notes) if result.status else ""
        return ExecuteResponse(result.stdout + told, result.status)

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # Python would otherwise import a `json.py` of the project's.
        if command.startswith("python3 -c"):
            command = command.replace("-c", "-I -c", 1)
        return self._run(command, timeout, confined=True)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        def upload(path: str, content: bytes) -> FileUploadResponse:
            try:
                self._engine.write(path, content)
            except PinfoldError as error:
                return FileUploadResponse(path, _cause(error))
            return FileUploadResponse(path)

        return [upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        def download(path: str) -> FileDownloadResponse:
            try:
                return FileDownloadResponse(path, self._engine.read(path))
            except PinfoldError as error:
                return FileDownloadResponse(path, error=_cause(error))

        return [download(path) for path in paths]


class PinfoldSandbox(_Scripts):
    """A single file is judged by its path. Listing, searching and deleting are command lines."""

    # These call the methods below in a thread. The base class would run lines of its own.
    aread = SandboxBackendProtocol.aread
    awrite = SandboxBackendProtocol.awrite
    aedit = SandboxBackendProtocol.aedit
    als = SandboxBackendProtocol.als
    aglob = SandboxBackendProtocol.aglob
    agrep = SandboxBackendProtocol.agrep

    def __init__(self, engine: Engine, timeout: float = 120) -> None:
        super().__init__(engine, timeout)
        self._scripts = _Scripts(engine, timeout)

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._run(command, timeout, confined=False)

    def ls(self, path: str) -> LsResult:
        return self._scripts.ls(path)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        # The base class would search the whole machine.
        return self._scripts.glob(pattern, path or str(self._engine.project))

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        return self._scripts.grep(pattern, path, glob, max_count=max_count)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            content = self._engine.read(file_path)
        except PinfoldError as error:
            return ReadResult(error=str(error))
        try:
            return slice_read_response(create_file_data(content.decode()), offset, limit)
        except UnicodeDecodeError:
            return ReadResult(file_data=create_file_data(b64encode(content).decode(), encoding="base64"))

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            self._engine.write(file_path, content)
        except PinfoldError as error:
            return WriteResult(error=str(error))
        return WriteResult(path=file_path)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            text = self._engine.read(file_path).decode()
            # A model writes plain line ends, whatever the file has.
            if "\r\n" in text and "\r" not in old_string:
                old_string, new_string = old_string.replace("\n", "\r\n"), new_string.replace("\n", "\r\n")
            edited = perform_string_replacement(text, old_string, new_string, replace_all)
            if isinstance(edited, str):
                return EditResult(error=edited)
            self._engine.write(file_path, edited[0])
        except (PinfoldError, UnicodeDecodeError) as error:
            return EditResult(error=str(error))
        return EditResult(path=file_path, occurrences=edited[1])


def backend(engine: Engine, *, timeout: float = 120) -> CompositeBackend:
    """Real paths lead to this machine, by way of the engine. The agent's own notes stay in its state."""
    return CompositeBackend(
        PinfoldSandbox(engine, timeout), {f"{ARTIFACTS}/": StateBackend()}, artifacts_root=ARTIFACTS
    )
