"""The two papers' experiments, repeated on a history. Each topic turns a `Study` into report sections."""
