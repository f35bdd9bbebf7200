"""Tables and queries. A query takes a connection; the services own the transactions."""
