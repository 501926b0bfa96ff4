"""Read benchmarks and own footage as sequences: one file a benchmark."""
