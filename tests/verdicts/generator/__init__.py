"""Seeded C programs whose right leak verdicts are known by construction.

`invent` makes the random choices, `model` follows their effect on the heap, `statements` holds
them, and `writer` turns them into C. `building` compiles the programs, `recording` and
`peers` run them, and `scoring` compares each tool's findings with the model's truth.
"""
