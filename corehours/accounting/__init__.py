"""Derives the tables, one folder for each subject."""
