"""The built-in platforms: a TOML definition for each, and the little code that two of them need."""
