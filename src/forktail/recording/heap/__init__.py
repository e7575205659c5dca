"""What each program allocated, kept and lost."""
