"""Who used what: runs spread over days and hours."""
