"""For Deep Agents: `create_deep_agent(model, backend=backend(engine))`."""

from base64 import b64encode

from deepagents.backends import CompositeBackend, StateBackend
from deepagents.backends.protocol import (
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox
from deepagents.backends.utils import create_file_data, perform_string_replacement, slice_read_response

from ._sync import Engine
from ._types import Denied, NotFound, PinfoldError

#: The status of `pinfold shell` for a line that it refuses.
DENIED = 77
#: Deep Agents keeps long results and old messages beneath this path.
ARTIFACTS = "/.deepagents"


def _cause(error: PinfoldError) -> str:
    return "file_not_found" if isinstance(error, NotFound) else str(error)


class PinfoldSandbox(BaseSandbox):
    """Listing, searching and deleting are confined commands. A single file is judged by its path."""

    # These call the methods below in a thread. The base class would run scripts of its own.
    aread = SandboxBackendProtocol.aread
    awrite = SandboxBackendProtocol.awrite
    aedit = SandboxBackendProtocol.aedit
    aglob = SandboxBackendProtocol.aglob

    def __init__(self, engine: Engine, timeout: float = 120) -> None:
        self._engine, self._timeout = engine, timeout

    @property
    def id(self) -> str:
        return f"pinfold:{self._engine.session or self._engine.project}"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            result = self._engine.shell(command, timeout=timeout or self._timeout, merge_stderr=True)
        except Denied as refusal:
            return ExecuteResponse(str(refusal), DENIED)
        notes = [*result.notes, "the time is up"] if result.timed_out else result.notes
        # The base class parses the output of its own scripts.
        told = "".join(f"pinfold: {note}\n" for note in notes) if result.status else ""
        return ExecuteResponse(result.stdout + told, result.status)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        # The base class would search the whole machine.
        return super().glob(pattern, path or str(self._engine.project))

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


def backend(engine: Engine, *, timeout: float = 120) -> CompositeBackend:
    """Real paths lead to this machine, by way of the engine. The agent's own notes stay in its state."""
    return CompositeBackend(
        PinfoldSandbox(engine, timeout), {f"{ARTIFACTS}/": StateBackend()}, artifacts_root=ARTIFACTS
    )
