"""The peers' virtual environments, apart from Notepick's dependencies and from each other."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv-peers"

# All alike, as the servers load one pickle.
COMMON = ["numpy==2.4.6", "pandas==3.1.2", "scikit-learn==1.9.1", "scipy==1.17.1"]
HTTP = ["httptools==0.9.0", "uvicorn==0.58.0", "uvloop==0.24.0"]
PINS = {
    "onnx": [*COMMON, *HTTP, "fastapi==0.170.9", "onnx==1.24.0", "onnxruntime==1.32.0", "skl2onnx==1.20.0"],
    "bentoml": [*COMMON, *HTTP, "bentoml==1.4.40"],
    "mlserver": [*COMMON, *HTTP, "mlserver==1.7.1", "mlserver-sklearn==1.7.1", "orjson==3.13.0"],
    "numerics": [*COMMON, "clarabel==0.11.1", "cvxpy==1.10.0", "skfolio==1.12.2"],
}


def programs(name):
    """The environment's `bin` folder. It is made on first use, and again when its pins change."""
    folder, pins = FOLDER / name, "\n".join(PINS[name])
    stamp, python = folder / "pins.txt", folder / "bin/python"
    if not stamp.exists() or stamp.read_text() != pins:
        print(f"Installing {name} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        if uv := shutil.which("uv"):
            create = [uv, "venv", "--quiet", "--python", sys.executable]
            # pip compiles as it installs. Without that, a peer's launch would be timed at its worst.
            install = [uv, "pip", "install", "--compile-bytecode", "--python", python]
        else:
            create, install = [sys.executable, "-m", "venv"], [python, "-m", "pip", "install"]
        subprocess.run([*create, folder], stdout=sys.stderr, check=True)
        subprocess.run([*install, "--quiet", *PINS[name]], stdout=sys.stderr, check=True)
        stamp.write_text(pins)
    return python.parent
