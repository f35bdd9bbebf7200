import os
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from notepick.bundle.archive import loads
from notepick.cli import main
from notepick.ingest import read_history
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train
from tests import madeup

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("NOTEPICK_TEST_DATA")):
        pytest.skip("NOTEPICK_TEST_DATA does not name the real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "history.csv"
    path.write_bytes(madeup.history_csv(4000))
    return read_history([path])


@pytest.fixture(scope="session")
def bundle(history):
    return train(history, date(2020, 1, 1))


@pytest.fixture(scope="session")
def scorer(bundle):
    return Scorer(bundle)


@pytest.fixture(scope="session")
def starter():
    return Scorer(loads((ROOT / "models/lendingclub.notepick").read_bytes()))


@pytest.fixture
def notepick(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder with its own home."""
    for name in [name for name in os.environ if name.startswith("NOTEPICK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NOTEPICK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["notepick", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
