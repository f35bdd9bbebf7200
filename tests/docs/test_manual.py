"""The manual's commands run, and its links lead somewhere.

Every `sh`, unlabelled and `python` block is run. Label one `console` to keep it from running.
Each page has its own home and working folder, which holds `examples/` and made-up histories, and a server
if it calls one. A plain `notepick` command runs in this process, which saves loading the libraries each time.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import pytest

from notepick.bundle.archive import dumps
from notepick.platforms.reference import field_tables
from tests import madeup
from tests.deployed import ROOT
from tests.servers import Server

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
VERSION, ADDRESS = r"\bVERSION\b", r"http://(127\.0\.0\.1|localhost):8000"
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
    """Argument lists. The Python blocks build on one another, so they are one program."""
    commands = []
    for code in blocks(page, "sh", ""):
        parts = [code]
        if not re.search(r"^ *(export|cd|for|\w+=)", code, re.MULTILINE):  # which later lines would need
            parts = re.split(r"^( *notepick [^|&;<>$*`\n]*)$", code.replace("\\\n", " "), flags=re.MULTILINE)
        for index, part in enumerate(parts):
            if index % 2:
                commands.append(shlex.split(part, comments=True))
            elif part.strip():
                commands.append(["bash", "-e", "-o", "pipefail", "-c", part])
    python = "".join(blocks(page, "python"))
    return commands + ([[sys.executable, "-c", python]] if python else [])


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if programs(page)])
def test_the_commands_and_examples_run(page, notepick, request, tmp_path, monkeypatch):
    code = "".join(blocks(page, "sh", "", "python"))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, options in HISTORIES.items():
        if re.search(rf"\b{name}", code):
            (tmp_path / name).write_bytes(madeup.history_csv(3000, **options))
    (tmp_path / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\n')  # or a refusal would exit with 0
    monkeypatch.setenv("CURL_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    placeholders = {}
    if re.search(VERSION, code):
        bundle = request.getfixturevalue("bundle")
        (tmp_path / "trained.notepick").write_bytes(dumps(bundle))
        notepick("models", "import", "trained.notepick")
        placeholders[VERSION] = bundle.version
    with ExitStack() as stack:
        if re.search(ADDRESS, code):
            placeholders[ADDRESS] = stack.enter_context(Server(os.environ["NOTEPICK_HOME"])).url
        for command in programs(page):
            for pattern, value in placeholders.items():
                command = [re.sub(pattern, value, argument) for argument in command]
            if command[0] == "notepick":
                notepick(*command[1:])
            else:
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-500:]}\n{done.stderr}"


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
