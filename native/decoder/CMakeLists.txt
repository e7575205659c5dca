# The CTF decoder, an abi3 extension.
