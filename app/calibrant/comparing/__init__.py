"""Several models or wordings on the same labelled items."""
