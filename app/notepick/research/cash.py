"""What past loans really paid, as every report counts it."""

from notepick.loans.cashflows import realised_flows
from notepick.loans.history import History
from notepick.numeric import Floats
from notepick.platforms import PLATFORMS


def past_flows(history: History) -> Floats:
    """Net cash [loan, month] of finished loans.

    The cap on the fee for an early payoff has not always applied, so no past loan is given it.
    """
    fee = PLATFORMS[history.loans.layout.platform].fee
    return realised_flows(history, fee._replace(capped_months=0.0))
