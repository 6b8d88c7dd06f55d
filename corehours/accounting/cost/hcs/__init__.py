"""The drop-in for HPC Cost Simulator's JobAnalyzer."""
