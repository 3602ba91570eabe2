"""The dashboard: server-rendered pages behind the admin token."""
