"""The HTTP API: a thin transport over the services."""
