"""The shapes of the decision API, rows and labels."""
