"""Basics that every layer shares: settings, time, columns, files and errors."""
