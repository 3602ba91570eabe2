"""The HTTP client for the decision model."""
