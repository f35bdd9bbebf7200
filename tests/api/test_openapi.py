import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployed import active_version, listings
from tests.servers import Server


def run_schemathesis(home, examples):
    """Any 5xx, and any status, media type or body outside the schema, fails."""
    with Server(home) as server:
        score = server.http.post("/v1/score", json=listings(3)).json()
        portfolio = server.http.post("/v1/portfolio", json={"listings": listings(), "budget": 100}).json()
        known = {
            "version": active_version(server.http),
            "request_id": score["request_id"],
            "id": portfolio["id"],
        }
        lines = ["[parameters]", *(f'"path.{name}" = "{value}"' for name, value in known.items())]
        (home / "schemathesis.toml").write_text("\n".join(lines))
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        phases = "examples,fuzzing" if examples < 100 else "examples,coverage,fuzzing"
        options = f"--checks {checks} --phases {phases} --max-examples {examples} --seed 1 --no-shrink"
        program = Path(sys.executable).with_name("schemathesis")
        command = [
            program,
            "run",
            f"{server.url}/openapi.json",
            *options.split(),
            "--suppress-health-check",
            "all",
        ]
        done = subprocess.run(command, cwd=home, capture_output=True, text=True)
    print(done.stdout[-600:])
    assert done.returncode == 0, done.stdout + done.stderr


def test_generated_requests_get_only_replies_inside_the_schema(tmp_path):
    run_schemathesis(tmp_path, 10)


@pytest.mark.long
def test_many_generated_requests_get_only_replies_inside_the_schema(tmp_path):
    run_schemathesis(tmp_path, 300)


@pytest.mark.parametrize("path", ["/v1/score", "/v1/portfolio", "/v1/simulate"])
def test_the_documented_example_runs(http, path):
    operation = http.get("/openapi.json").json()["paths"][path]["post"]
    response = http.post(path, json=operation["requestBody"]["content"]["application/json"]["example"])
    assert response.status_code == 200, response.text
    assert response.json().get("results") or response.json()["allocations"]


def test_every_reference_in_the_schema_resolves(http):
    response = http.get("/openapi.json")
    assert set(re.findall(r'"\$ref":"#/components/schemas/(.*?)"', response.text)) == set(
        response.json()["components"]["schemas"]
    )


def test_the_documentation_page_needs_nothing_from_elsewhere(http):
    links = re.findall(r'(?:src|href)="(.*?)"', http.get("/docs").text)
    assert len(links) >= 2
    assert all("//" not in link and http.get(link).is_success for link in links)
