"""Lines and inlined calls from DWARF 2 to 5, read only as far as some addresses need.

No library that installs everywhere reads split DWARF and dwz's shared files, and tells the scope
of an inlined function. Reading little is what makes Python quick enough here.
"""
