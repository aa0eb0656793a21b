"""Tells the outputs that our own runs on a recording wrote from any other file of their names."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pcsimp_ros.cli.batch.records import read_record, state_of
from pcsimp_ros.errors import OutputError


@dataclass(frozen=True)
class Claim:
    """One job's right to its outputs.

    Each output's state is noted just before it takes its name. A run that is killed at any moment
    therefore owns what it wrote, and nothing that comes later.
    """

    record: Path
    """The file in which a success is recorded. The notes lie beside it until then."""
    source: str
    key: str
    """Tells this job from one on the same recording with other flags."""
    outputs: list[Path]
    force: bool

    def check(self) -> None:
        """Raises an error if an output exists that may not be replaced."""
        record = read_record(self.record)
        if (record.get("source"), record.get("outputs")) == (self.source, state_of(self.outputs)):
            # The record speaks for all the outputs together, and they are replaced one by one.
            self._note(self.outputs, record["key"])
        else:
            self._note([], self.key)  # This finds out early whether the folder can be written.
        noted = self._notes()
        for path in self.outputs:
            if path.exists() and _state(path) not in noted and not self.force:
                raise OutputError(
                    f"{path} exists, and is not as a run on this recording left it; "
                    "move it, or add --force to replace it"
                )

    def before_moving(self, draft: Path) -> None:
        """Checks once more, and notes the draft that is about to become an output."""
        self.check()
        self._note([draft], self.key)

    def is_fulfilled(self) -> bool:
        """Returns whether every output is as this job wrote it, and not another run's."""
        noted = self._notes()
        return all(noted.get(_state(path)) == self.key for path in self.outputs)

    def release(self) -> None:
        """Drops the notes, once the record has taken their place."""
        self._file.unlink(missing_ok=True)

    @property
    def _file(self) -> Path:
        return self.record.with_suffix(".claim")

    def _note(self, paths: list[Path], key: str) -> None:
        lines = [json.dumps([self.source, _state(path), key]) for path in paths]
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("a", encoding="utf-8") as file:
                file.write("".join(f"\n{line}" for line in lines))
        except OSError as error:
            folder = self._file.parent.parent
            raise OutputError(f"cannot write in {folder}: {error.strerror}") from error

    def _notes(self) -> dict[str, str]:
        """Returns the key of the job that wrote each state of an output of this recording."""
        noted = {}
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # A line that was cut off counts as missing.
                    source, state, key = json.loads(line)
                    if source == self.source:
                        noted[state] = key
        return noted


def _state(path: Path) -> str:
    """An output that is a link is written where it leads, and its draft has that name."""
    return state_of([path.resolve()])
