"""Requests and responses, shared by the API, the CLI and the client."""
