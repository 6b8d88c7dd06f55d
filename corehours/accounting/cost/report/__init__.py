"""What `corehours cost` shows."""
