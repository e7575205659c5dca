"""A binary's machine code: where a function lies, its instructions, and what they refer to."""
