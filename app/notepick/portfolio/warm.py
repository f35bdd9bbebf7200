"""Load the compiled loops and the solvers, so that the first request is as quick as the rest."""

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.portfolio.responses import build_portfolio
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.score import Assumptions
from notepick.scoring.scorer import Scorer


def warm_up(scorer: Scorer) -> None:
    """Build a small portfolio of made-up loans, too few notes to round without a local search."""
    layout, ids = scorer.platform.layout, [str(row) for row in range(12)]
    loans = Loans(layout, ids, np.full((len(ids), len(layout.index)), np.nan), {})
    loans.role("amount")[:] = 400 * layout.note
    loans.role("term")[:] = scorer.bundle.validation.terms[0]
    loans.role("rate")[:] = np.linspace(0.06, 0.35, len(ids)) / layout.rate_unit
    options = PortfolioOptions(
        budget=(1000 if layout.whole_loans else 3) * layout.note,
        assumptions=Assumptions(default_multiplier=0.1),  # so that any version finds loans to choose between
        risk_free_rate=0.0,
        paths=100,
        extrapolate=True,
    )
    build_portfolio(scorer, Listings(ids, loans, {}, {}, [], {}), None, options, "warm-up")
