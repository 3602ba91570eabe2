"""The calibration file, its groups, and applying it to an answer. No I/O."""
