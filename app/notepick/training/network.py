"""Small neural networks for what the linear hazard leaves unexplained, averaged into one."""

import numpy as np
from sklearn.neural_network import MLPRegressor

from notepick.bundle.predictors import Network
from notepick.numeric import Bools, Floats

NETWORKS, UNITS, EPOCHS = 4, 32, 12


def fit_networks(x: Floats, defaulted: Bools, exposure: Floats, seed: int) -> list[MLPRegressor]:
    """Each predicts actual over expected defaults. `exposure` is the defaults expected of each loan."""
    random, models = np.random.RandomState(seed), []
    for _ in range(NETWORKS):
        model = MLPRegressor(
            loss="poisson",
            hidden_layer_sizes=(UNITS,),
            alpha=0.3,
            batch_size=min(256, len(x)),
            learning_rate_init=0.003,
            random_state=random,
        )
        for _ in range(EPOCHS):
            model.partial_fit(x, defaulted / exposure, sample_weight=exposure)
        models.append(model)
    return models


def network_arrays(models: list[MLPRegressor]) -> Network:
    """The mean of their predictions' logarithms."""
    return Network(
        np.hstack([model.coefs_[0] for model in models], dtype=np.float32),
        np.hstack([model.intercepts_[0] for model in models], dtype=np.float32),
        np.hstack([model.coefs_[1][:, 0] for model in models], dtype=np.float64) / len(models),
        float(np.mean([model.intercepts_[1] for model in models])),
    )
