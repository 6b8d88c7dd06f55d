"""Works out who used what, by spreading runs over days and hours."""
