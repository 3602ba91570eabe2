"""The Python library, which has no server in it. `calibrant` exports its names, and the commands call it."""
