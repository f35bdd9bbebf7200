import json
import subprocess
import sys

from tests.servers import environment

# In a process of its own, since other tests have loaded most of the loops in this one.
PROGRAM = """
import json, sys
from numba.core.dispatcher import Dispatcher
from notepick.schemas.account import AccountOptions
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.score import ScoreOptions
from notepick.services import accounts, portfolios
from notepick.services.records import Caller
from notepick.services.scoring import score_payload
from notepick.services.service import open_service
from notepick.services.scoring import warm_up
from notepick.settings import read_settings
from tests import madeup

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("notepick")]
    loops = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
    return {f"{loop.__module__}.{loop.__name__}{types}" for loop in loops for types in loop.signatures}

with open_service(read_settings()) as service:
    warm_up(service)
    before = loaded()
    for platform in service.scorers.active:
        payloads = [json.dumps(madeup.listings(n, platform=platform)).encode() for n in (1, 200)]
        for payload in [*payloads, madeup.history_csv(200, platform=platform)]:
            for model in service.scorers.active[platform].bundle.models:
                score_payload(service, payload, ScoreOptions(model=model, explain=True), Caller("x"))
            portfolios.build(service, payload, None, PortfolioOptions(budget=500, paths=100), Caller("x"))
        notes = json.dumps(madeup.notes(200, platform=platform)).encode()
        accounts.value_account(service, notes, AccountOptions(stress=2, paths=100), Caller("x"))
print(json.dumps([len(before), sorted(loaded() - before)]))
"""


def test_no_loop_is_left_for_a_request_to_compile(tmp_path, pytestconfig):
    command, env = [sys.executable, "-c", PROGRAM], environment(tmp_path)
    done = subprocess.run(command, env=env, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    warmed, late = json.loads(done.stdout)
    assert warmed > 10
    assert late == []
