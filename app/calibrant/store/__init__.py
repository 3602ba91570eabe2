"""The database and the spool: the only SQL."""
