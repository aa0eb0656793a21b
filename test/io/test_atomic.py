import errno
import shutil

import pytest

from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.atomic import remove_abandoned_drafts, staged


def write_half(target, error):
    with staged(target, replace=True) as draft:
        draft.write_text("half")
        raise error


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), OutputError)],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error, raised):
    (tmp_path / "a").write_text("old")
    with pytest.raises(raised):
        write_half(tmp_path / "a", error)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_replaces_a_folder(tmp_path):
    for name in "old", "new":
        with staged(tmp_path / "a", replace=True) as draft:
            draft.mkdir()
            (draft / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "new"]


def test_only_a_draft_that_no_one_is_writing_is_removed(tmp_path):
    with staged(tmp_path / "a", replace=True) as draft:
        draft.write_text("first")
        # The number in a draft's name means nothing on another machine, or in another container.
        shutil.copytree(draft.parent, draft.parent.with_suffix(".1"))
        remove_abandoned_drafts(tmp_path / "a")
        assert list(tmp_path.iterdir()) == [draft.parent]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]
