"""A drop-in replacement for the JobAnalyzer of HPC Cost Simulator (HCS, or "the simulator")."""
