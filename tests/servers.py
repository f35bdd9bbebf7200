"""Real processes for tests: `notepick serve`, the CLI, nginx and a private PostgreSQL, all on loopback.

with Server(tmp_path) as server:
    server.http.post("/v1/score", json=listings)
    server.cli("keys", "create").stdout
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest

NOTEPICK = (sys.executable, "-m", "notepick")
START_SECONDS = 600  # a first start compiles, perhaps on a busy machine


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def missing(what):
    """Skip a test for want of a program, except in CI, which must have them all."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def environment(home, **settings):
    """`audit_log=False` becomes NOTEPICK_AUDIT_LOG. The user's own settings are left out."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NOTEPICK_")}
    given = {"home": home, **settings}
    return inherited | {f"NOTEPICK_{name.upper()}": str(v) for name, v in given.items() if v is not None}


def run_cli(home, *arguments, check=True, cwd=None, **settings):
    command = [*NOTEPICK, *map(str, arguments)]
    done = subprocess.run(
        command,
        env=environment(home, **settings),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


class Server:
    """`notepick serve` on a free port, with its data in `home`. Keywords are settings."""

    def __init__(self, home, workers=1, command=NOTEPICK, **settings):
        self.home, self.port, self.settings = Path(home), free_port(), settings
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*command, "serve", "--port", str(self.port), "--workers", str(workers)]
        self._log = self.home / f"server-{self.port}.log"
        self.http = self.client()

    def client(self, **options):
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False, **options)

    def cli(self, *arguments, **options):
        return run_cli(self.home, *arguments, **options, **self.settings)

    def log(self):
        return self._log.read_text()

    def launch(self):
        self.home.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            env = environment(self.home, **self.settings)
            self.process = subprocess.Popen(
                self._command, env=env, cwd=self.home, stdout=log, stderr=log, start_new_session=True
            )
        return self

    def wait(self):
        def answers():
            assert self.process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.http.get("/healthz").is_success

        wait_until(answers, START_SECONDS)
        return self

    def kill(self):
        """As `kill -9` would, to the server and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.http.close()
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.kill()

    def __enter__(self):
        try:
            return self.launch().wait()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


class Postgres:
    """A cluster of the tests' own, which they may stop and start."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not (initdb := debian[-1] if debian else shutil.which("initdb")):
            missing("PostgreSQL")
        self._programs, self.port, self._names = Path(initdb).resolve().parent, free_port(), count()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def new_database(self, *options):
        name = f"test{next(self._names)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "notepick", *options, name)
        return f"postgresql://notepick@127.0.0.1:{self.port}/{name}"

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "-D", "data", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        """Abruptly, as a crash would."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="notepick-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "notepick", "--auth=trust", "--no-sync", "-E", "UTF8", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)


class Nginx:
    """A proxy that asks for Basic `user:secret` and serves a server under /notepick/.

    Make it first, since the server must allow its `host`:

    proxy = Nginx(tmp_path)
    with Server(tmp_path, allowed_hosts=proxy.host, require_keys=False) as server, proxy.serving(server):
        httpx.get(f"{proxy.url}/healthz", auth=proxy.auth)
    """

    auth = ("user", "secret")

    def __init__(self, folder):
        if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
            missing("nginx")
        self._program, self._folder, self.host = program, Path(folder) / "nginx", f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.host}/notepick"

    @contextmanager
    def serving(self, server):
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "users").write_text("{}:{{PLAIN}}{}\n".format(*self.auth))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self._folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; error_log stderr; {"user root;" * (os.geteuid() == 0)}
            events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen {self.host};
                    location /notepick/ {{
                        auth_basic Notepick; auth_basic_user_file users;
                        client_max_body_size 64m;
                        proxy_set_header X-Forwarded-For $remote_addr;
                        proxy_pass {server.url}/;
                    }}
                }}
            }}""")
        with subprocess.Popen(
            [self._program, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        ) as process:

            def answers():
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    return httpx.get(f"{self.url}/", trust_env=False).status_code == 401

            try:
                wait_until(answers)
                yield self
            finally:
                process.terminate()
