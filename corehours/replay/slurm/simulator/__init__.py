"""The inner loop of the replay, which Numba compiles. It knows numbers only, and times from its start."""
