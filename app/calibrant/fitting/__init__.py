"""Labelled answers in, a calibration out. No I/O."""
