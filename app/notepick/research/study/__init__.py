"""The two papers' experiments, repeated on a history. Each topic turns one `Split` into report sections."""
