"""How loans go wrong together: the factor model, its closed-form moments, and Monte Carlo."""
