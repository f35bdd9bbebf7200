"""Run by `notepick.storage.database.migrate`, inside its transaction.

To change the tables, add versions/<next number>_<what>.py, with that number as its revision.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
