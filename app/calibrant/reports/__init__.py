"""Measurements and their charts."""
