"""Keeps a copy of the published tables in PostgreSQL or another database."""
