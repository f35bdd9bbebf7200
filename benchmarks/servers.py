"""Each contender as a process on one core: how it starts, and how it is asked."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.environments import programs
from tests.servers import NOTEPICK, START_SECONDS, environment, free_port

PEERS = Path(__file__).with_name("peers")
LOOPBACK = "127.0.0.1"
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
CONNECTIONS = 32
SHARED = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ORT_DISABLE_TELEMETRY"), "1"),
    "BENTOML_DO_NOT_TRACK": "True",
}


class Server:
    """Subclasses give `name`, `command`, and whatever differs in the protocol."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url, self.log = f"http://{LOOPBACK}:{self.port}", folder / f"{self.port}.log"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def environment(self):
        return os.environ | {"PYTHONPATH": str(PEERS), "BENTOML_HOME": str(self.folder / "bentoml")}

    def path(self, model):
        return f"/{model}"

    def body(self, release):
        return release

    def probabilities(self, response):
        return response

    def post(self, model, release):
        response = self.http.post(self.path(model), json=self.body(release), headers={"Connection": "close"})
        return response.raise_for_status().json()

    def start(self, release, **variables):
        """Launch the server, and return the seconds until its first answer."""
        command = ["taskset", "--cpu-list", str(SERVER_CORE), *map(str, self.command())]
        options = {
            "cwd": self.folder,
            "env": self.environment() | SHARED | variables,
            "start_new_session": True,
        }
        started = time.perf_counter()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        while self.process.poll() is None and time.perf_counter() < started + START_SECONDS:
            with suppress(httpx.HTTPError):
                self.post("boosted", release)
                return time.perf_counter() - started
            time.sleep(0.02)
        raise SystemExit(f"{self.name} gave no answer:\n{self.log.read_text()[-3000:]}")

    def resident_mb(self):
        return sum(int(stat[21]) for stat in self._family(self.process.pid)) * os.sysconf("SC_PAGESIZE") / 1e6

    def processor_seconds(self):
        ticks = sum(int(stat[11]) + int(stat[12]) for stat in self._family(self.process.pid))
        return ticks / os.sysconf("SC_CLK_TCK")

    def _family(self, pid):
        """/proc/PID/stat from its third field on, for a process and all below it."""
        yield Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from self._family(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        if hasattr(self, "process"):
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)


class Notepick(Server):
    name, settings = "Notepick", ()

    def command(self):
        return [*NOTEPICK, "serve", "--port", self.port]

    def environment(self):
        return environment(self.folder / self.name, **dict(self.settings))

    def path(self, model):
        return "/v1/score" if model in ("boosted", "poll") else f"/v1/score?model={model}"

    def probabilities(self, response):
        return [result["default_probability"] for result in response["results"]]


class Unaudited(Notepick):
    name, settings = "Notepick, audit log off", (("audit_log", False),)


class Released(Notepick):
    name = "the first release"

    def command(self):
        return [programs("released") / "notepick", "serve", "--port", self.port]

    def environment(self):
        return {name: value for name, value in super().environment().items() if name != "PYTHONPATH"}


class Onnx(Server):
    name = "FastAPI + onnxruntime"

    def command(self):
        address = ["--host", LOOPBACK, "--port", self.port]
        return [programs("onnx") / "uvicorn", "onnx_server:app", *address, "--no-access-log"]


class BentoML(Server):
    name = "BentoML"

    def command(self):
        address = ["--host", LOOPBACK, "--port", self.port]
        return [programs("bentoml") / "bentoml", "serve", "bentoml_server:Scorer", *address]

    def body(self, release):
        return {"loans": release["loans"]}


class MLServer(Server):
    name = "MLServer"

    def command(self):
        repository = self.folder / "mlserver"
        ports = {"http_port": self.port, "grpc_port": free_port(), "metrics_port": free_port()}
        files = {"settings.json": {"host": LOOPBACK, "debug": False, "parallel_workers": 0, **ports}}
        batching = {"max_batch_size": CONNECTIONS, "max_batch_time": 0.01}
        for model, more in {"boosted": batching, "mlr": {}, "blend": {}}.items():
            runtime = {"name": model, "implementation": "mlserver_runtime.Scorer"}
            files[f"{model}/model-settings.json"] = runtime | more
        for name, settings in files.items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(json.dumps(settings))
        return [programs("mlserver") / "mlserver", "start", repository]

    def path(self, model):
        return f"/v2/models/{model}/infer"

    def body(self, release):
        texts = [compact(loan) for loan in release["loans"]]
        return {"inputs": [{"name": "loans", "datatype": "BYTES", "shape": [len(texts), 1], "data": texts}]}

    def probabilities(self, response):
        return response["outputs"][0]["data"]


def compact(value):
    return json.dumps(value, separators=(",", ":"))
