"""An MLServer runtime with scikit-learn.

A request is one tensor with a JSON text for each listing, which costs far less than a tensor for each field.
"""

from listings import listing_type, scikit_learn
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from pydantic import TypeAdapter


class Scorer(MLModel):
    async def load(self):
        self.read, self.score = TypeAdapter(listing_type()).validate_json, scikit_learn(self.name)
        return True

    async def predict(self, payload):
        chances = self.score([self.read(text) for text in payload.inputs[0].data.root])
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("default", chances)])
