"""Which processes ran, what each executed, and what was missed of them."""
