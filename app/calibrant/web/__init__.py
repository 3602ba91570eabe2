"""Routes, authentication and the dashboard: HTTP only."""
