"""Running unattended: checks for silent trouble, alerts, status and verification."""
