"""A decision with no I/O in it: read, decide, render. The service, the library and `apply` all come through here."""
