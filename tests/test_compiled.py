import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

PROGRAM = """
from notepick.loans.cashflows import Fee, Outcomes
from notepick.loans.returns import excess_returns
import numpy as np
outcomes = Outcomes(np.array([0.12]), np.array([2]), np.zeros((1, 2)), np.eye(2)[1:], Fee(0.01), 0.0)
print(excess_returns(outcomes, 0.03)[1][0, 1], sum(excess_returns.stats.cache_hits.values()))
"""


@pytest.fixture
def install(tmp_path):
    shutil.copytree(ROOT / "app", tmp_path / "app", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "app"


def run(install, cache):
    env = os.environ | {"PYTHONPATH": str(install), "NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    excess_return, cache_hits = done.stdout.split()
    return float(excess_return), int(cache_hits)


def test_a_change_in_another_module_is_never_served_from_the_cache(install, tmp_path):
    first, again = run(install, tmp_path / "cache"), run(install, tmp_path / "cache")
    assert again == (first[0], 1)
    module = install / "notepick/loans/cashflows.py"
    module.write_text(module.read_text().replace("fee.of_payments * ", "2 * fee.of_payments * "))
    assert run(install, tmp_path / "cache")[0] < first[0] - 0.01


def test_loops_run_where_no_cache_can_be_written(install, tmp_path):
    (tmp_path / "file").touch()
    assert run(install, tmp_path / "file/cache")[0] > 0
    assert not list(install.rglob("*.nbi"))
