"""What the three peer servers share: a listing's declared types, and its way into a model's matrix.

Plain numpy, as pandas or a ColumnTransformer would cost each request some milliseconds. The servers start
in the folder that `fit.py` filled.
"""

import json
import pickle
from operator import itemgetter
from pathlib import Path

import numpy as np
from typing_extensions import TypedDict

MODELS = ("boosted", "mlr", "blend")  # `boosted` is `blend` for single listings, which servers may batch


def listing_type():
    """All 85 fields, for pydantic. It checks a TypedDict faster than it builds a model."""
    kinds = json.loads(Path("fields.json").read_text())
    return TypedDict("Listing", {name: (str if text else float) | None for name, text in kinds.items()})


class Encoder:
    """Numbers, with the median for a null, and then a flag for each label."""

    def __init__(self, medians, labels):
        self.pick, self.medians = itemgetter(*medians), np.array(list(medians.values()), np.float32)
        self.width, self.places = len(medians) + len(labels), {}
        for place, (field, label) in enumerate(labels, len(medians)):
            self.places.setdefault(field, {})[label] = place

    def __call__(self, listings):
        x = np.zeros((len(listings), self.width), np.float32)
        numbers = np.array([self.pick(listing) for listing in listings], np.float32)
        x[:, : len(self.medians)] = np.where(np.isnan(numbers), self.medians, numbers)
        for row, listing in enumerate(listings):
            for field, places in self.places.items():
                if (place := places.get(listing[field])) is not None:
                    x[row, place] = 1
        return x


def encoder(model):
    return Encoder(**json.loads(Path(f"{model}.json").read_text()))


def scikit_learn(model):
    """A function from listings to probabilities of default."""
    encode, estimator = encoder(model), pickle.loads(Path(f"{model}.pickle").read_bytes())
    return lambda listings: estimator.predict_proba(encode(listings))[:, 1]
