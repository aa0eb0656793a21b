"""One .db3 file. rosbags is not used, since it passes over a write-ahead log."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pcsimp_ros.io.bags.cut import Window
from pcsimp_ros.io.bags.storage import portable_qos
from pcsimp_ros.io.bags.topics import Message, Topic

_GENERATED_SUFFIX = re.compile(r"(_SendGoal|_GetResult)?_Event$|_FeedbackMessage$")
"""rosbag2 files the definition of such a type under the name of its service or action."""


class SqliteFile:
    """The Storage of a .db3 file, whether it is whole or was cut off."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self._uri = _uri(path, scratch)
        self.uncopied: list[str] = []
        self.is_cut = False
        try:
            with self._connect() as database:
                query = "SELECT topic_id, count(*) FROM messages GROUP BY 1"
                counts = dict(database.execute(query))
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            self.is_cut = True
            counts = Counter(topic_id for topic_id, _, _ in self._rows_before_cut())
        definitions = self._definitions()
        self.topics = {}
        for row in self._table("topics"):
            name = row["type"] if row["type"] in definitions else defined_type(row["type"])
            definition, encoding = definitions.get(name, ("", ""))
            self.topics[row["id"]] = Topic(
                row["name"],
                row["type"],
                definition,
                encoding,
                portable_qos(row.get("offered_qos_profiles", "")),
                row.get("type_description_hash", ""),
                counts.get(row["id"], 0),
                row["serialization_format"],
            )

    def _connect(self) -> "closing[sqlite3.Connection]":
        database = sqlite3.connect(self._uri, uri=True)
        if self.is_cut:
            # Otherwise SQLite refuses a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
        return closing(database)

    def _table(self, name: str) -> list[dict[str, Any]]:
        with self._connect() as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY rowid")]

    def _definitions(self) -> dict[str, tuple[str, str]]:
        if not any(row["name"] == "message_definitions" for row in self._table("sqlite_master")):
            return {}
        return {
            row["topic_type"]: (row["encoded_message_definition"], row["encoding"])
            for row in self._table("message_definitions")
            if row["encoding"].startswith("ros2")
        }

    def _rows_before_cut(self) -> Iterator[tuple[int, int, bytes]]:
        # One row a query, since sqlite3 reads ahead and would lose the last whole row.
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        last_id = -1
        with self._connect() as database, suppress(sqlite3.DatabaseError):
            while row := database.execute(query, (last_id,)).fetchone():
                last_id = row[0]
                yield row[1:]

    def messages(self, ids: Collection[int], window: Window) -> Iterator[Message]:
        """Yields the messages of these topics and times, in the order of recording."""
        query = (
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join('?' * len(ids))}) AND timestamp >= ? AND timestamp < ? "
            "ORDER BY timestamp, id"
        )
        with self._connect() as database:
            values = (*ids, *window)
            rows = self._rows_before_cut() if self.is_cut else database.execute(query, values)
            for id_, time, data in rows:
                if id_ in ids and window.holds(time):
                    yield Message(self.topics[id_], time, data)


def defined_type(msgtype: str) -> str:
    """Returns the name under which a .db3 file holds this type's definition."""
    return msgtype if "/msg/" in msgtype else _GENERATED_SUFFIX.sub("", msgtype)


def _uri(path: Path, scratch: Path) -> str:
    """Returns how to open the file with its write-ahead log, which may lie beside a link to it."""
    real = path.resolve()
    logs = (Path(f"{name}-wal") for name in (real, path))
    log = next((log for log in logs if log.exists() and log.stat().st_size), None)
    if log is None:
        return f"{real.as_uri()}?immutable=1"
    # SQLite looks for the log beside the real file, and must be able to index it there.
    if log != Path(f"{real}-wal") or log.is_symlink() or not os.access(real.parent, os.W_OK):
        copy = Path(tempfile.mkdtemp(dir=scratch), real.name)
        shutil.copyfile(real, copy)
        shutil.copyfile(log, f"{copy}-wal")
        real = copy
    return f"{real.as_uri()}?mode=ro"
