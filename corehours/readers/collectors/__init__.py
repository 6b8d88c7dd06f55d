"""Shell scripts for cron on a head node, which gather what the readers read."""
