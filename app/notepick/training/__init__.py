"""A history to a bundle."""
