"""The sample site: real captures, and a synthetic cluster."""
