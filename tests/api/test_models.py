import io
import json
import re
import zipfile

import numpy as np
import pytest

from notepick.schemas.service import DriftOptions
from notepick.scoring.drift import measure_drift, shift
from notepick.services.drift import drift_report
from notepick.services.service import open_service
from notepick.settings import Settings
from tests.deployed import RELEASE, active_version, listings, other_version, problem
from tests.servers import Server


def rewritten(archive, name, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(out, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return out.getvalue()


def test_the_list_is_brief_and_a_version_has_its_evidence(http):
    listed = http.get("/v1/models").json()["versions"][0]
    detail = http.get(f"/v1/models/{listed['version']}").json()
    assert detail.pop("evidence")["models"]["blend"]["auc"] == listed["auc"]["blend"]
    assert detail == listed


def test_an_imported_version_answers_by_name_and_exports_unchanged(http):
    (version, archive), before = other_version(), active_version(http)
    stored = http.post("/v1/models", content=archive)
    assert (stored.status_code, stored.json()["active"], active_version(http)) == (201, False, before)
    assert http.post(f"/v1/score?version={version}", json=listings(1)).json()["model"]["version"] == version
    assert http.get(f"/v1/models/{version}/bundle").content == archive


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda archive: archive[:-100], "whole"),
        (lambda archive: rewritten(archive, "arrays/0.npy", lambda array: array[:-1] + b"\x01"), "altered"),
        (
            lambda archive: rewritten(archive, "manifest.json", lambda _: json.dumps({"format": 99})),
            "Upgrade",
        ),
    ],
    ids=["truncated", "altered", "future"],
)
def test_a_spoilt_bundle_is_refused_and_nothing_changes(http, spoil, named):
    before = http.get("/v1/models").json()
    assert named in problem(http.post("/v1/models", content=spoil(other_version(2)[1])), 422)
    assert http.get("/v1/models").json() == before


def test_drift_counts_each_listing_once_and_finds_the_field_that_moved(tmp_path):
    moved = [listings(1)[0] | {"id": id, "dti": 39.0} for id in range(1, 151)]
    with Server(tmp_path) as server:
        route = f"/v1/models/{active_version(server.http)}/drift"
        assert server.http.get(route).json()["verdict"] == "too_few"
        server.http.post("/v1/score", content=RELEASE.read_bytes())
        assert server.http.get(route).json()["code"] == "no_listings"
        for _ in range(3):
            server.http.post("/v1/score", json=moved)
        report = server.http.get(route).json()
        assert server.http.get(f"{route}?listings=120").json()["listings"] == 120
    assert (report["listings"], report["verdict"], report["score"]["verdict"]) == (150, "major", "major")
    assert next(field for field in report["fields"] if field["field"] == "dti")["verdict"] == "major"


@pytest.mark.parametrize(
    ("rows", "code"), [(slice(None), "unchanged"), (slice(400), "safer"), (slice(-400, None), "riskier")]
)
def test_drift_leads_with_the_direction_of_risk_and_says_what_moved(history, scorer, rows, code):
    loans = history.loans.take(np.argsort(history.loans.role("rate"), kind="stable")[rows])
    report = measure_drift(scorer, loans)
    assert report.code == code
    assert (report.advice == "Nothing needs doing.") is (code == "unchanged")
    rate = loans.layout.roles["rate"]
    for moved in (one for one in report.moved if one.field == rate):
        edge, was, now = map(float, re.findall(r"([\d.]+)%", moved.text))
        assert 100 * np.mean(history.loans[rate] > edge) == pytest.approx(was, abs=4)
        assert 100 * np.mean(loans[rate] > edge) == pytest.approx(now, abs=15)
    assert (rate in [one.field for one in report.moved]) is (code != "unchanged")


def test_drift_says_when_the_audit_log_is_off(tmp_path):
    with open_service(Settings(home=tmp_path, audit_log=False)) as service:
        report = drift_report(service, service.scorers.find("lendingclub").bundle.version, DriftOptions())
    assert (report.code, "audit log is off" in report.summary) == ("audit_log_off", True)


def test_psi_equals_its_closed_form_and_ignores_unknown_values():
    values = np.repeat([0.0, 1.0, np.nan], [700, 300, 500])
    measured = shift("x", "x", values, np.array([0.5]), np.array([0.5, 0.5]))
    assert measured.psi == pytest.approx(0.2 * np.log(0.7 / 0.5) - 0.2 * np.log(0.3 / 0.5))
    assert (measured.known, measured.verdict) == (1000, "moderate")


def test_chance_alone_seldom_reads_as_drift_in_one_release_over_fifty_states():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(50))
    samples = (rng.choice(50, 155, p=shares).astype(float) for _ in range(500))
    shifts = [shift("x", "x", sample, np.arange(49) + 0.5, shares) for sample in samples]
    assert np.median([one.psi for one in shifts]) > 0.1
    assert sum(one.verdict != "stable" for one in shifts) <= 5
