"""A replay on a machine of nodes that orders and starts jobs as Slurm does."""
