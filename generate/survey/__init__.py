"""Compare the benchmarks on disk with the run, to find what is left to do. Nothing is written here."""
