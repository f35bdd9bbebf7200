"""Every endpoint, by the heading that it has in the documentation."""

from notepick.api.routes import models, operations, portfolios, scores

SECTIONS = {
    "Scores": scores.ENDPOINTS,
    "Portfolios": portfolios.ENDPOINTS,
    "Models": models.ENDPOINTS,
    "Operations": operations.ENDPOINTS,
}
