"""The toy model and its traffic."""
