"""What a recording describes: processes, frames, sites, leaks and gaps."""
