"""BentoML with scikit-learn. Single listings are batched adaptively; a release is a batch already."""

import bentoml
from listings import MODELS, listing_type, scikit_learn
from pydantic import TypeAdapter

Loans = TypeAdapter(list[listing_type()])


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Scorer:
    def __init__(self):
        self.models = {name: scikit_learn(name) for name in MODELS}

    @bentoml.api(batchable=True, max_batch_size=32)
    def boosted(self, loans: list[dict]) -> list[float]:
        return self.score("boosted", loans)

    @bentoml.api
    def mlr(self, loans: list[dict]) -> list[float]:
        return self.score("mlr", loans)

    @bentoml.api
    def blend(self, loans: list[dict]) -> list[float]:
        return self.score("blend", loans)

    def score(self, model, loans):
        return self.models[model](Loans.validate_python(loans)).tolist()
