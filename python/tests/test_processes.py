"""Threads, fork, Ctrl-C, and the end of every process. These read /proc."""

import contextlib
import multiprocessing
import os
import pty
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

import covey
from covey import _model, _process
from tests.helpers import ROOT, clicks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
ENDLESS = {"model": "mlp", "epochs": 10**6, "patience": 0}


def descendants(pid: int) -> set[int]:
    found = set()
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # the thread has ended
            found |= set(map(int, children.read_text().split()))
    return found.union(*map(descendants, found))


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def interpreter(script: str, scratch: Path) -> Iterator[tuple["subprocess.Popen[str]", int]]:
    """Give a Python that runs in a group of its own, and the terminal of its standard error."""
    terminal, end = pty.openpty()
    os.set_blocking(terminal, False)
    prelude = "import covey, os, sys\nfrom tests.helpers import clicks\nframe = clicks(5000)\n"
    environment = {**os.environ, "TMPDIR": str(scratch)}
    environment |= {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}  # the terminal has no size
    with subprocess.Popen(
        [sys.executable, "-c", prelude + script],
        cwd=ROOT / "python",
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=end,
        text=True,
        process_group=0,
    ) as python:
        try:
            yield python, terminal
        finally:
            python.kill()
            os.close(terminal)
            os.close(end)


def wait_for_bar(terminal: int) -> None:
    shown = b""
    while b"%|" not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096)


@pytest.fixture(scope="module")
def model() -> covey.Classifier:
    return covey.Classifier().fit(clicks(), "clicked")


def test_threads_get_their_own_answers(model: covey.Classifier) -> None:
    frame = clicks()
    expected = model.predict_proba(frame)
    parts = [slice(i, i + (1, 5, 100)[i % 3]) for i in range(150)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda part: model.predict_proba(frame[part]), parts))
    assert all(
        (answer == expected[part]).all() for answer, part in zip(answers, parts, strict=True)
    )


def test_forks_score_beside_their_parent(model: covey.Classifier) -> None:
    frame = clicks()
    expected = model.predict_proba(frame)

    def check() -> None:
        for i in range(100):
            assert (model.predict_proba(frame[i : i + 1]) == expected[i]).all()

    children = [multiprocessing.get_context("fork").Process(target=check) for _ in range(2)]
    with model._model._lock:  # as if another thread were scoring
        for child in children:
            child.start()
    check()
    for child in children:
        child.join(60)
        assert child.exitcode == 0


def test_a_scorer_starts_when_needed_and_ends_with_its_model(monkeypatch: Any) -> None:
    frame, before = clicks(), descendants(os.getpid())
    models = [covey.Classifier(l2=1).fit(frame, "clicked") for _ in range(4)]
    assert descendants(os.getpid()) <= before
    monkeypatch.setattr(_model, "MAX_SCORERS", 2)
    expected = [one.predict_proba(frame) for one in models]
    started = descendants(os.getpid()) - before
    assert len(started) == 2
    for pid in started:
        os.kill(pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert all((one.predict_proba(frame) == expected[0]).all() for one in models[::-1])
    models.clear()
    assert descendants(os.getpid()) <= before


@pytest.mark.parametrize("rows", [1, 20, 200_000])
def test_an_interrupted_request_leaves_the_model_usable(
    model: covey.Classifier, rows: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    frame = clicks()
    expected = model.predict_proba(frame)

    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_process.Process, "_read", interrupt)
        model.predict_proba(clicks(rows, seed=1))
    assert (model.predict_proba(frame) == expected).all()


def test_a_bad_row_ends_a_long_request(model: covey.Classifier) -> None:
    frame = clicks(200_000).astype({"age": str})
    frame.loc[20_000, "age"] = "old"
    with pytest.raises(covey.CoveyError, match="row 20001"):
        model.predict(frame)
    assert len(model.predict(frame[:20_000])) == 20_000


def test_ctrl_c_ends_training_and_keeps_the_earlier_model(tmp_path: Path) -> None:
    script = f"""
model = covey.Classifier(quiet=True).fit(frame, "clicked")
before = model.predict_proba(frame)
try:
    model.set_params(**{ENDLESS}, engine="local", workers=2, quiet=None).fit(frame, "clicked")
except KeyboardInterrupt:
    print((model.predict_proba(frame) == before).all(), flush=True)
    input()
"""
    with interpreter(script, tmp_path) as (python, terminal):
        wait_for_bar(terminal)
        started = descendants(python.pid)
        os.killpg(python.pid, signal.SIGINT)
        assert python.stdout and python.stdout.readline() == "True\n"
        assert len(started) == 4 and sum(map(is_running, started)) == 1  # the scorer
        assert not list(tmp_path.iterdir())
        python.communicate("\n", 60)
        assert python.returncode == 0 and not any(map(is_running, started))


def test_nothing_outlives_a_killed_interpreter(tmp_path: Path) -> None:
    script = f"""
import threading
model = covey.Classifier(quiet=True).fit(frame, "clicked")
model.predict(frame)
if (fork := os.fork()) == 0:  # which has copies of the pipes, and lives on
    sys.stdin.read()
    os._exit(0)
print(fork, flush=True)
alone = covey.Classifier(**{ENDLESS}, quiet=True)
threading.Thread(target=alone.fit, args=(frame, "clicked")).start()
covey.Classifier(**{ENDLESS}, engine="local", workers=2).fit(frame, "clicked")
"""
    with interpreter(script, tmp_path) as (python, terminal):
        assert python.stdout
        fork = int(python.stdout.readline())
        wait_for_bar(terminal)
        started = descendants(python.pid) - {fork}
        assert len(started) == 5
        python.kill()
        wait_until(lambda: not any(map(is_running, started)))
        assert is_running(fork) and not list(tmp_path.iterdir())
