"""Where the CPU time went."""
