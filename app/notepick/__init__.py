"""Default probabilities, expected returns and portfolios for peer-to-peer loans."""
