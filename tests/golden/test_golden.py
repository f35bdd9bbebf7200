"""A program written for the first release still gets the responses that it expects."""

import json

import pytest

from tests.golden.cases import CASES, EXPECTED, LONG, open_session
from tests.golden.compare import differences, missing_figures


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with open_session(tmp_path_factory.mktemp("golden")) as session:
        yield session


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.long] * (n in LONG)) for n in CASES])
def test_response_is_as_released(session, name):
    figures, ask = CASES[name]
    released, current = json.loads((EXPECTED / f"{name}.json").read_bytes()), ask(session)
    for key in {"status", "media_type", "exit"} & released.keys():
        assert current[key] == released[key], current
    if "stdout" in released:
        printed = released.pop("stdout")
        assert bool(current["stdout"]) == bool(printed)
        assert not figures or missing_figures(printed, current["stdout"]) == []
    assert list(differences(released, current, figures)) == []


@pytest.mark.parametrize(
    ("current", "same_figures", "same_types"),
    [
        ({"rows": [{"p": 0.1, "new": 1}], "detail": "Reworded."}, True, True),
        ({"rows": [{"p": 0.1001}], "detail": ""}, False, True),
        ({"rows": [{"p": 0.1}, {"p": 1}], "detail": ""}, False, True),
        ({"rows": [{"p": "0.1"}], "detail": ""}, False, False),
        ({"rows": [{}], "detail": ""}, False, False),
        ({"rows": [], "detail": ""}, False, False),
        ({"rows": [{"p": 0.1}], "detail": []}, False, False),
    ],
)
def test_the_comparison_notices_changes(current, same_figures, same_types):
    released = {"rows": [{"p": 0.1}], "detail": "A sentence."}
    assert (not any(differences(released, current, figures=True))) == same_figures
    assert (not any(differences(released, current, figures=False))) == same_types
