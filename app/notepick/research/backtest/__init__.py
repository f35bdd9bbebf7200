"""The walk-forward back-test: cohorts, then decisions, then their ledgers, then the figures."""
