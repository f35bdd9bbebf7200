"""Holdings to their value and their performance."""
