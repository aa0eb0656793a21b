"""Which outputs a run on a folder may replace, after kills and beside other runs."""

from argparse import Namespace

import pytest

from pcsimp_ros.cli.batch.jobs import Job, run_job
from pcsimp_ros.cli.batch.ledger import Entry
from pcsimp_ros.cli.results import Result
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.atomic import staged


@pytest.fixture
def outputs(tmp_path):
    return [tmp_path / "out/map.pgm", tmp_path / "out/map.yaml"]


@pytest.fixture
def start(tmp_path, outputs):
    """Returns the entry of a run that has claimed its outputs. A killed one is never settled."""
    (tmp_path / "run.bag").write_text("recorded")

    def claimed(text, written=2):
        def work(options):
            for path in outputs[:written]:
                with staged(path, replace=options.force) as draft:
                    draft.write_text(text)
            return Result()

        job = Job("run", work, Namespace(force=False, text=text), [tmp_path / "run.bag"], outputs)
        entry = Entry(job, tmp_path / "out")
        entry.claim()
        return entry

    return claimed


def finish(entry):
    outcome = run_job(entry.job)
    entry.settle(outcome)
    return outcome.error


@pytest.mark.parametrize("written", [0, 1, 2])
@pytest.mark.parametrize("was_done_before", [False, True])
def test_a_killed_run_owns_what_it_wrote_and_nothing_else(start, outputs, written, was_done_before):
    if was_done_before:
        finish(start("earlier"))
    run_job(start("killed", written).job)
    run_job(start("killed again", written).job)
    outputs[1].write_text("made by hand")
    with pytest.raises(OutputError, match="--force"):
        start("next")
    outputs[1].unlink()
    assert finish(start("next")) == ""
    assert [path.read_text() for path in outputs] == ["next"] * 2


def test_a_file_that_comes_while_the_run_waits_is_not_replaced(start, outputs):
    entry = start("ours")
    outputs[1].write_text("made by hand")
    assert "--force" in finish(entry)
    assert (outputs[0].exists(), outputs[1].read_text()) == (False, "made by hand")


def test_a_run_does_not_record_anothers_outputs_as_its_own(start):
    first, second = start("first"), start("second")
    outcomes = [run_job(entry.job) for entry in (first, second)]
    first.settle(outcomes[0])
    assert first.earlier_outcome() is None
    second.settle(outcomes[1])
    assert second.earlier_outcome()
