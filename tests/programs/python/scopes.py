"""Keeps a block from each kind of scope whose name Python 3.10 does not qualify."""

kept = []


def keep(size):
    kept.append(bytes(size))


def decorated(function):
    return function


class Outer:
    class Inner:
        @decorated
        def method(self):
            def local():
                [keep(100_001) for _ in range(1)]
                (lambda: keep(100_002))()

            local()

    def declares(self):
        global declared

        def declared():
            keep(100_003)

        declared()


Outer.Inner().method()
Outer().declares()
