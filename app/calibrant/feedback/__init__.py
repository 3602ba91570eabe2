"""Labels and recalibration jobs."""
