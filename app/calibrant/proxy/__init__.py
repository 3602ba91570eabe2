"""A decision in the service: read, forward, decide, log, render."""
