"""Alembic's entry point. Calibrant hands it a connection that already holds the migration lock."""

from alembic import context

from calibrant.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
