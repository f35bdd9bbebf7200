import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deployed import ROOT, listings
from tests.servers import Server, environment


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scores(command, home, **settings):
    with Server(home, command=command, **settings) as server:
        assert server.http.get("/docs").is_success
        return server.http.post("/v1/score", json=listings(1)).json()["results"][0]["default_probability"]


def test_the_pins_satisfy_the_declared_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    runtime = project["project"]["dependencies"]
    for file, wanted in {
        "requirements.txt": runtime,
        "requirements-dev.txt": runtime + project["dependency-groups"]["dev"],
    }.items():
        pins = dict(line.split(" ;")[0].split("==") for line in (ROOT / file).read_text().splitlines())
        for need in map(Requirement, wanted):
            assert pins.get(canonicalize_name(need.name), "0") in need.specifier, f"{need}: run scripts/pin"
            assert canonicalize_name(need.name) in pins, f"{need}: run scripts/pin"


def test_the_wheel_carries_every_file_of_the_package_with_the_starters_and_migrations(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(tmp_path / f"notepick-{version('notepick')}-py3-none-any.whl") as wheel:
        carried = {name for name in wheel.namelist() if name.startswith("notepick/")}
    folders = {ROOT / name: ROOT for name in ("models", "migrations", "examples")}
    folders[ROOT / "app/notepick"] = ROOT / "app/notepick"
    files = {
        path.relative_to(base)
        for folder, base in folders.items()
        for path in folder.rglob("*")
        if path.is_file()
    }
    assert carried == {f"notepick/{path.as_posix()}" for path in files if "__pycache__" not in path.parts}


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_scores_a_listing(tmp_path, source):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip = [tmp_path / "env/bin/python", "-m", "pip"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run(*pip, "install", *(tmp_path.glob("*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"]))
    assert 0 < scores([tmp_path / "env/bin/notepick"], tmp_path / "home") < 1


def test_serving_loads_nothing_that_only_training_needs(tmp_path):
    program = "import sys; from notepick.cli.serve import application; application(); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", program, env=environment(tmp_path)).split())
    assert "notepick.scoring.scorer" in loaded
    assert not loaded & {"notepick.training", "notepick.research", "sklearn", "matplotlib"}


def test_help_loads_nothing_heavy():
    program = "import sys; import notepick.cli; print(*sys.modules)"
    assert not set(run(sys.executable, "-c", program).split()) & {"numpy", "sqlalchemy", "fastapi", "httpx"}
