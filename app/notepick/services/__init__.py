"""One thin function for each use, shared by the CLI and the API. The services own the transactions."""
