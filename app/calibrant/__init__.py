"""Calibrated probabilities, conformal sets and drift alarms in front of a decision model."""
