"""Drift windows and observed promises."""
