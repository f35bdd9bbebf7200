"""The image's conditions without a Docker engine: its variables, a read-only root and an unknown user."""

import os
import re
import subprocess
import sys

import pytest

from tests.deployed import RELEASE, ROOT, listings
from tests.servers import NOTEPICK, Server, wait_until

# In a mount namespace of its own. A new /root lets the user through to a Python that is installed there.
SCRIPT = """
set -e
data=$1 python=$2; shift 2
mount --bind "$data" /mnt
case $python in /root/*)
    mount --bind "$python" /media; mount -t tmpfs -o mode=755 tmpfs /root
    mkdir -p "$python"; mount --bind /media "$python";;
esac
mount -o remount,bind,ro /
cd /
exec setpriv --reuid 54321 --regid 0 --clear-groups --no-new-privs \\
    sh -c '! touch /tmp/probe 2>/dev/null && exec "$@"' - "$@"
"""


@pytest.mark.long
def test_it_serves_with_a_read_only_root_and_another_uid(tmp_path):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs root, with leave to make a mount namespace")
    (data := tmp_path / "data").mkdir()
    data.chmod(0o2770)
    variables = re.search(r"^ENV PATH=\S+ (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]
    namespace = [
        "unshare",
        "--mount",
        "--propagation=private",
        "sh",
        "-c",
        SCRIPT,
        "-",
        data,
        sys.base_prefix,
    ]
    command = [*namespace, "env", *variables.replace("/data", "/mnt").split(), *NOTEPICK]
    with Server(tmp_path, workers=2, command=command) as server:
        wait_until(lambda: server.log().count("startup complete") == 2, 600)
        upload = {"file": RELEASE.read_bytes() + b" " * 2**21}
        request_id = server.http.post("/v1/score", files=upload).json()["request_id"]
        assert server.http.post("/v1/portfolio", json={"listings": listings(), "budget": 100}).json()[
            "orders"
        ]
        for path in ("/", "/docs", "/readyz", "/metrics", f"/v1/scores/{request_id}"):
            assert server.http.get(path).is_success, path
    assert (data / "notepick.db").stat().st_uid == 54321
