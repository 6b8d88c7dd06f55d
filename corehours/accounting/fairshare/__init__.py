"""Fair share at any past moment, rebuilt from the runs, the share tree and the scheduler's settings."""
