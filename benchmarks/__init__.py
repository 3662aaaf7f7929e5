"""Side-by-side benchmarks of loadahead and its peers."""
