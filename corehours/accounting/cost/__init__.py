"""What the jobs would cost in the cloud."""
