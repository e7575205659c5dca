"""The program that runs symbolic: a marshalled request in, a marshalled answer out.

It is a process of its own because native code that parses damaged DWARF can abort, overflow its
stack or loop. It imports nothing of forktail and only the C interface of symbolic, so it starts in
less time than `import symbolic` takes.
"""

import marshal
import os
import resource
import sys


def main() -> None:
    request = marshal.loads(sys.stdin.buffer.read())
    package_folder, search_path, path, is_converted, wants_table, addresses, seconds = request
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The parent's time limit is no use once the parent has been killed.
    if resource.getrlimit(resource.RLIMIT_CPU)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    # An empty stand-in for the package, whose __init__ would import all its other modules.
    package = type(sys)("symbolic")
    package.__path__ = [package_folder]
    sys.modules["symbolic"] = package
    sys.path += search_path
    binding = __import__("symbolic._lowlevel", fromlist=["ffi", "lib"])
    ffi, lib = binding.ffi, binding.lib

    def checked(pointer: object) -> object:
        if not pointer:
            os._exit(1)
        return pointer

    if is_converted:
        table = checked(lib.symbolic_symcache_open(path))
    else:
        archive = checked(lib.symbolic_archive_open(path))
        debug_object = checked(lib.symbolic_archive_get_object(archive, 0))
        table = checked(lib.symbolic_symcache_from_object(debug_object))

    # Nothing is freed: the process is about to end.
    answers = []
    for address in addresses:
        found = lib.symbolic_symcache_lookup(table, address)
        calls = []
        for index in range(found.len):
            call = found.items[index]
            name, file = (
                sys.intern(ffi.unpack(text.data, text.len).decode(errors="replace"))
                if text.len
                else ""
                for text in (call.symbol, call.full_path)
            )
            calls.append((name, file, call.line))
        answers.append(calls)

    converted = b""
    if wants_table:
        size = lib.symbolic_symcache_get_size(table)
        converted = ffi.buffer(lib.symbolic_symcache_get_bytes(table), size)[:]
    sys.stdout.buffer.write(marshal.dumps((answers, converted)))
    sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
