"""The result of one training run: typed parts, stored as a manifest plus arrays."""
