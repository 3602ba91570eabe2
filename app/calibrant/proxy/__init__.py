"""One decision: read, forward, calibrate, log, answer."""
