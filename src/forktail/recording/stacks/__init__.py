"""What the addresses of recorded stacks are called."""
