"""Labelled answers as typed columns, and the rule for which of them count."""
