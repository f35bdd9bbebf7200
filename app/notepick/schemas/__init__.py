"""Requests and replies, shared by the API, the CLI and the client."""
