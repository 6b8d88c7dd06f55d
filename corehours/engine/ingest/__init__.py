"""From the files that a site names to archived documents and validated records."""
