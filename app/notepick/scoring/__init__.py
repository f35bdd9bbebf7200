"""Listings and a bundle to scores."""
