"""Loans as columns, their outcomes and their cash flows."""
