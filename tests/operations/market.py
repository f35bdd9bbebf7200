"""A made-up platform for a bot to poll, and a small disk for its server."""

import json
import random
import shutil
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from tests import madeup
from tests.servers import NOTEPICK


class Market:
    """Listings arrive, fill and expire."""

    def __init__(self, size=155, kinds=2000):
        self._borrowers, self._ids = madeup.listings(kinds, seed=5)["loans"], count(60_000_000)
        self.random, self.now, self.size = random.Random(0), datetime(2019, 3, 1, tzinfo=UTC), size
        self.listings, self.listed = [], 0
        self.arrive(size)

    def arrive(self, new):
        """The oldest listings expire as new ones come."""
        for _ in range(new):
            self.listings.append(
                self._borrowers[self.listed % len(self._borrowers)] | {"id": next(self._ids)}
            )
            self.listed += 1
        del self.listings[: -self.size]

    def fund(self, funded):
        for listing in self.random.sample(self.listings, funded):
            listing["fundedAmount"] += 25 * self.random.randint(1, 8)
        self.listings = [one for one in self.listings if one["fundedAmount"] < one["loanAmount"]]

    def poll(self, seconds=5):
        self.now += timedelta(seconds=seconds)
        return json.dumps({"asOfDate": self.now.isoformat(), "loans": self.listings}).encode()


class SmallDisk:
    """A real file system at `folder`, which only programs started by `command` can see."""

    def __init__(self, folder, holder):
        self.folder, self.outside = folder, Path(f"/proc/{holder}/root{folder}")
        self.command = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
            *NOTEPICK,
        ]

    def fill(self):
        with suppress(OSError), (self.outside / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(2**16))

    def make_room(self):
        (self.outside / "filler").unlink()


@contextmanager
def small_disk(folder, megabytes):
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's unshare")
    folder.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs leave to mount a file system in a namespace of its own")
        yield SmallDisk(folder, holder.pid)
