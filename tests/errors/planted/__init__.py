"""Seeded programs with one planted heap mistake each, and their mended twins.

`invent` makes the random choices, `writer` turns them into C or C++, and `running` compiles the
programs and judges what forktail and valgrind say of them.
"""
