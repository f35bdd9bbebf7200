"""Virtual environments for the peers and for the first release, apart from Notepick's and from each other.

`python -m benchmarks.environments` installs them all ahead of time.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = user_cache_path("notepick-benchmarks", appauthor=False)  # shared by every checkout
RELEASED = "ca3fb13"

# All alike, as the servers load one pickle.
COMMON = ["numpy==2.4.6", "pandas==3.1.2", "scikit-learn==1.9.1", "scipy==1.17.1"]
HTTP = ["httptools==0.9.0", "uvicorn==0.58.0", "uvloop==0.24.0"]
PINS = {
    "onnx": [*COMMON, *HTTP, "fastapi==0.170.9", "onnx==1.24.0", "onnxruntime==1.32.0", "skl2onnx==1.20.0"],
    "bentoml": [*COMMON, *HTTP, "bentoml==1.4.40"],
    "mlserver": [*COMMON, *HTTP, "mlserver==1.7.1", "mlserver-sklearn==1.7.1", "orjson==3.13.0"],
    "numerics": [*COMMON, "clarabel==0.11.1", "cvxpy==1.10.0", "skfolio==1.12.2"],
    "credit": [*COMMON, "lightgbm==4.7.0", "optbinning==1.0.0", "pyarrow==27.0.0"],
    "released": ["--requirements", f"{RELEASED}/requirements.txt", f"./{RELEASED}"],
}


def programs(name):
    """Return the environment's `bin` folder. It is made on first use, and again when its pins change."""
    folder, pins = FOLDER / name, "\n".join(PINS[name])
    stamp, python = folder / "pins.txt", folder / "bin/python"
    if not stamp.exists() or stamp.read_text() != pins:
        print(f"Installing {name} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        uv("venv", "--python", sys.executable, folder)
        if name == "released":
            subprocess.run(
                ["git", "archive", "--output", folder / "source.tar", RELEASED], cwd=ROOT, check=True
            )
            shutil.unpack_archive(folder / "source.tar", folder / RELEASED)
        # pip compiles as it installs. Without that, a launch would be timed at its worst.
        uv("pip", "install", "--compile-bytecode", "--python", python, *PINS[name], cwd=folder)
        stamp.write_text(pins)
    return python.parent


def uv(*arguments, cwd=None):
    """Run the uv of the development dependencies, since pip cannot resolve MLServer's pins."""
    command = [sys.executable, "-m", "uv", "--quiet", "--system-certs", *arguments]
    subprocess.run(command, cwd=cwd, stdout=sys.stderr, check=True)


if __name__ == "__main__":
    for environment in PINS:
        programs(environment)
