"""Running the benchmarks, and reading, storing, comparing and plotting their results."""
