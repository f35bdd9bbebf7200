"""The manual's commands run, and its links lead somewhere.

Every `sh`, unlabelled and `python` block is run. Label one `console` to keep it from running.
Each page has its own server, home and working folder, which holds `examples/` and made-up histories.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from notepick.bundle.archive import dumps
from notepick.platforms import definitions
from notepick.platforms.reference import field_tables
from tests import madeup
from tests.deployed import ROOT
from tests.servers import Server, environment

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
HISTORIES = {
    "loans.csv": {},
    "loans_2007_2011.csv.gz": {"first": "2007-06", "last": "2011-12", "as_of": "2018-12"},
    "newer_loans.csv": {"seed": 1, "first": "2019-01", "last": "2020-12", "as_of": "2023-06"},
}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    return [code for language, code in BLOCK.findall(read(page)) if language in languages]


def programs(page):
    """A page's Python blocks build on one another, so they are one program."""
    shell = [["bash", "-e", "-o", "pipefail", "-c", code] for code in blocks(page, "sh", "")]
    python = "".join(blocks(page, "python"))
    return shell + ([[sys.executable, "-c", python]] if python else [])


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if programs(page)])
def test_the_commands_and_examples_run(page, bundle, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, options in HISTORIES.items():
        if name in read(page):
            (tmp_path / name).write_bytes(madeup.history_csv(3000, **options))
    (tmp_path / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\n')  # or a refusal would exit with 0
    with Server(tmp_path / "home") as server:
        server.http.post("/v1/models", content=dumps(bundle)).raise_for_status()
        env = environment(server.home, url=server.url) | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "CURL_HOME": str(tmp_path),
        }
        for *program, code in programs(page):
            code = re.sub(r"http://(127\.0\.0\.1|localhost):8000", server.url, code)
            code = re.sub(r"\bVERSION\b", bundle.version, code)
            done = subprocess.run([*program, code], cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout[-500:]}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES)
def test_the_relative_links_and_their_anchors_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", read(page))):
        name, _, anchor = unquote(link).partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_field_reference_is_the_declarations():
    assert read("docs/fields.md") == field_tables()


def test_the_documented_module_is_all_that_a_third_platform_needs(tmp_path):
    [module] = blocks("docs/platforms.md", "python")
    (tmp_path / "acme.py").write_text(module)
    (tmp_path / "loans.csv").write_text(
        "ref,principal,months,coupon,band,opened,state,paid_back\n"
        "1,1000,12,0.1,low,2020-01-05,repaid,1055\n2,1000,12,0.1,high,2020-01-05,written off,264\n"
    )
    code = """
import pathlib, sys, types
name = "notepick.platforms.definitions"
definitions = sys.modules[name] = types.ModuleType(name)
definitions.__path__ = [sys.argv[1], "."]  # as if the module lay beside the others
from notepick.ingest import read_history, read_listings
print(read_listings(pathlib.Path("loans.csv").read_bytes()).loans.layout.platform)
print(read_history(["loans.csv"]).end_age)
"""
    done = subprocess.run(
        [sys.executable, "-c", code, *definitions.__path__], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "acme\n[12  4]\n", done.stderr
