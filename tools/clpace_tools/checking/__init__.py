"""What `clpace run` needs beyond one answer of the CPU runtime."""
