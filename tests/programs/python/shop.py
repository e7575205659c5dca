"""A bit of everything that a view has to show. `--crash` ends it in the extension."""

import json
import sys

import shop_native

kept = []


class Basket:
    def alloc(self, count):
        items = []
        for number in range(count):
            items.append((str(number) * 40, [number], bytes(600)))  # one line
        return items


def decode():
    return json.loads("[" + ",".join(['"' + "x" * 3000 + '"'] * 200) + "]")  # through json


def lose(times):
    for _ in range(times):
        shop_native.lose_malloc()  # loses a block
        shop_native.lose_bytes()  # loses an object


def oddly_named(name, file, size):
    code = (lambda: bytes(size)).__code__
    names = {"co_qualname": name} if hasattr(code, "co_qualname") else {}
    function = lambda: bytes(size)  # noqa: E731
    function.__code__ = code.replace(co_name=name, co_filename=file, **names)
    return function()


def main():
    kept.append(Basket().alloc(3000))
    kept.append(decode())
    kept.append(oddly_named("a;b\nc\x1b[31m</script>", "/odd/\udcff;\n.py", 300_001))
    kept.append(oddly_named("ghp_" + "a1B2" * 9, "/token=" + "z9Y8" * 5, 300_002))
    kept.append(eval("(lambda: bytes(len(kept) + 300_000))()"))
    lose(100)
    if "--crash" in sys.argv:
        shop_native.crash()  # crashes


main()
