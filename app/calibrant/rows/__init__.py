"""Rows, from files, tables and memory: requests with their recorded answers and labels."""
