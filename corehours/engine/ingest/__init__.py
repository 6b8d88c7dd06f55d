"""A record's way into the store: find, archive, read, validate, keep. `run.py` calls them in order."""
