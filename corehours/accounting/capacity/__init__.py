"""How many cores a cluster had, and how many were used, down or drained."""
