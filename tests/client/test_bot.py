import json
import os
import subprocess
import sys

import pytest

from tests.deployed import RELEASE, ROOT


@pytest.fixture
def bot(default_server):
    def run(*arguments):
        command = [sys.executable, ROOT / "examples/bot.py", *arguments]
        env = os.environ | {"NOTEPICK_URL": default_server.url, "NOTEPICK_KEY": ""}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


def test_the_bot_spends_its_cash_and_never_buys_a_loan_that_it_holds(bot, tmp_path):
    notes = ROOT / "examples/lendingclub_notes.json"
    first = json.loads(bot(RELEASE, "110", notes).stdout)["orders"]
    assert [order["requestedAmount"] for order in first] == [25] * 4

    held = json.loads(notes.read_text())
    held["myNotes"][0] |= {"loanId": first[0]["loanId"], "loanStatus": "Current"}
    (tmp_path / "notes.json").write_text(json.dumps(held))
    second = json.loads(bot(RELEASE, "110", tmp_path / "notes.json").stdout)["orders"]
    assert len(second) == 4
    assert first[0] not in second


def test_the_bot_prints_no_order_for_an_empty_release_and_a_message_for_a_missing_file(bot, tmp_path):
    (tmp_path / "feed.json").write_text('{"asOfDate": "2019-03-15T14:00:05.000-07:00", "loans": []}')
    empty, missing = bot(tmp_path / "feed.json", "100"), bot(tmp_path / "absent.json", "100")
    assert (empty.returncode, empty.stdout) == (0, "")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert "absent.json" in missing.stderr
    assert "Traceback" not in missing.stderr
