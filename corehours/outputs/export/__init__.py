"""Exports tables and jobs as files for other tools."""
