"""The link's files in the state folder: the connector's last assignment, and its last sync's time."""

from pathlib import Path

from cryptography.exceptions import InvalidTag

from floorline_contracts.connector_link import SYNCED_FILE, Assignment
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.cipher import Cipher
from floorline_runtime.private_files import write_private


class StoredLink:
    """The assignment holds passwords, so it is encrypted with the token that fetched it."""

    def __init__(self, folder: Path, token: str) -> None:
        self._assignment_file = folder / "assignment"
        self._synced_file = folder / SYNCED_FILE
        self._cipher = Cipher(token)

    def assignment(self) -> Assignment | None:
        """None if there is none that this token and this version can read."""
        try:
            sealed = bytes.fromhex(self._assignment_file.read_text())
            return Assignment.model_validate(loads(self._cipher.open(sealed).encode()))
        except (FileNotFoundError, InvalidTag, ValueError):
            return None

    def save_assignment(self, assignment: Assignment) -> None:
        write_private(self._assignment_file, self._cipher.seal(dumps(assignment).decode()).hex())

    def forget_assignment(self) -> None:
        self._assignment_file.unlink(missing_ok=True)

    def mark_synced(self) -> None:
        self._synced_file.touch()
