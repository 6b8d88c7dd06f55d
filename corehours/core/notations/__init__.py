"""Parsers for the schedulers' own notations, which the tables store unchanged."""
