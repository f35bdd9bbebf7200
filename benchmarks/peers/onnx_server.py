"""FastAPI + onnxruntime: a validated body in, probabilities out."""

from fastapi import FastAPI
from listings import MODELS, encoder, listing_type
from onnxruntime import InferenceSession, SessionOptions
from pydantic import BaseModel

Listing = listing_type()
options = SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
models = {name: (encoder(name), InferenceSession(f"{name}.onnx", options)) for name in MODELS}
app = FastAPI()


class Release(BaseModel):
    loans: list[Listing]


@app.post("/{model}")
async def score(model: str, release: Release) -> list[float]:  # async spares it a hand-over to a thread
    encode, session = models[model]
    return session.run(["probabilities"], {"X": encode(release.loans)})[0][:, 1].tolist()
