"""The plot of a program: its frames, threads, plugin, forks and execs, and how it ends.

Only one thread works at a time, so the order of the statements here is their order when run.
"""

from __future__ import annotations

from random import Random

from .model import Cell, Heap, Pointer, Root
from .statements import Assign, Call, Fork, Image, Member, Place, Program, Read, Return, Spin
from .steps import Steps, cell_of

ALLOCATORS = {"glibc": 2, "jemalloc": 1, "tcmalloc": 1, "mimalloc": 1}
ENDINGS = {"return": 9, "exit": 7, "_exit": 2, "exec": 2}
CHILD_ENDINGS = {"exit": 5, "_exit": 3, "exec": 2}
FATES = {"joined": 4, "detached": 2, "unjoined": 2, "parked": 4}
PARKS = ("park_on_condition", "park_in_read", "park_in_sleep")
# As in runtime.c. The values of the last lie in a block that glibc allocates.
KEYS = (0, 1, 39)
FREEING_KEY = 1
MOST_IMAGES = 3


def invent(seed: int) -> Program:
    random = Random(seed)
    (allocator,) = random.choices(list(ALLOCATORS), list(ALLOCATORS.values()))
    program = Program(seed, allocator, random.choice(["-O0", "-O2"]))
    _Plot(random, program, carelessness=random.choice([0, 0.25, 0.5, 0.75])).execute()
    return program


class _Plot(Steps):
    threads: dict[int, str]

    def places(self) -> list[Root]:
        """The roots that the current function can name."""
        shared = {"global": 3, "mapping": 1, "plugin global": 2 * self.has_plugin}
        own = {"static TLS": 2, "dynamic TLS": 2 * self.has_plugin}
        roots = [Root(kind, index) for kind, count in shared.items() for index in range(count)]
        roots += [Root(kind, i, self.thread) for kind, count in own.items() for i in range(count)]
        roots += [Root("pthread key", index, self.thread) for index in KEYS]
        return roots + self.frame()

    def frame(self) -> list[Root]:
        return [root for root in (self.function.parameter, *self.function.locals) if root]

    def full_places(self) -> list[Place]:
        """Those roots that hold something, and the last place on a way to each block from them."""
        roots = [root for root in self.places() if root in self.heap.pointers]
        reached = self.heap.reach(roots)

        def way(cell: Cell) -> Place:
            if isinstance(cell, Root):
                return cell
            return Member(self.start(way(reached[cell.block])), cell)

        return [*roots, *(way(cell) for cell in reached.values() if cell not in roots)]

    def empty_place(self) -> Place:
        full = self.full_places()
        if full and self.chance(0.2) and (member := self.empty_member(self.random.choice(full))):
            return member
        empty = [root for root in self.places() if root not in self.heap.pointers]
        if not empty or self.chance(0.3):
            return self.local(self.choose({"local": 4, "local array": 1}))
        return self.random.choice(empty)

    def work(self, least: int, most: int) -> None:
        for _ in range(self.random.randint(least, most)):
            action = self.choose({"create": 6, "recycle": 1, "scratch": 1, "change": 5, "copy": 1})
            full = self.full_places()
            if action == "scratch":
                self.emit(self.step(action, None)[0])
            elif action == "change" and full:
                change = self.choose({"remove": 3, "replace": 2, "push": 1, "resize": 3})
                self.apply(change, self.random.choice(full))
            elif action == "copy" and full:
                self.assign(self.empty_place(), Read(self.random.choice(full)))
            else:
                self.apply("recycle" if action == "recycle" else "create", self.empty_place())

    def abandon(self, roots: list[Root], event: str) -> None:
        """Before roots cease to be: what only they hold is freed, or by a slip is not."""
        for root in roots:
            if root not in self.heap.pointers:
                continue
            if self.heap.held_only_by(root) and not self.may_lose(root):
                self.apply("destroy", root)
            self.heap.store(root, None)
            self.heap.blame(f"{root.kind} of {event}")

    def use_frame(self) -> None:
        """A later use makes the compiler keep each local through what came before."""
        for root in self.frame():
            if root in self.heap.pointers:
                self.emit(Call("use", (Read(root),)))

    def open_plugin(self) -> None:
        self.emit(Call("open_plugin"))
        self.has_plugin = True

    def close_plugin(self) -> None:
        roots = [r for r in self.heap.roots() if r.kind in ("plugin global", "dynamic TLS")]
        others = [root for root in roots if root.thread not in (None, self.thread)]
        if others and not self.slips():
            return
        self.abandon([root for root in roots if root not in others], "a closed plugin")
        for root in others:
            self.heap.store(root, None)
        self.heap.blame("dynamic TLS of a closed plugin")
        self.emit(Call("close_plugin"))
        self.has_plugin = False

    def run_key_destructor(self, thread: str) -> None:
        key = Root("pthread key", FREEING_KEY, self.thread)
        if not (pointer := self.heap.pointers.get(key)):
            return
        is_all = len(self.heap.held_only_by(key)) == 1
        if not pointer.offset and self.is_sole_holder(key) and (is_all or self.may_lose(key)):
            self.heap.free(pointer.block)
            self.heap.blame(f"holder freed by the key destructor of {thread}")
        else:
            self.apply("destroy", key)

    def end_thread(self, fate: str) -> Pointer | None:
        """Returns its result, which stays a root until the caller has dealt with it."""
        name = self.threads[self.thread]
        self.run_key_destructor(name)
        self.abandon([root for root in self.places() if root.thread == self.thread], name)
        has_result = self.slips() if fate == "detached" else self.chance(0.35)
        call, result = self.step("create", None) if has_result else (None, None)
        if self.chance(0.1):
            self.emit(Call("pthread_exit", (call,)))
        else:
            self.emit(Return(call))
        return result

    def run_thread(self, fate: str) -> None:
        starter, number = self.thread, next(self.numbers)
        making, argument = self.step("create", None) if self.chance(0.4) else (None, None)
        self.thread = number
        self.threads[number] = f"{'an' if fate[0] in 'eu' else 'a'} {fate} thread"
        result, park = None, self.random.choice(PARKS)
        with self.inside("thread") as function:
            parameter = self.parameter(argument)
            self.emit(Call("began", (number,)))
            if fate == "exiting":
                self.emit(Call("await_joiner", (number,)))
            if fate in ("parked", "spinning", "exiting"):
                # libc keeps the argument too, so one that a living thread dropped would be
                # neither plainly live nor plainly lost. Its work goes on in another frame.
                with self.inside("serve") as serve:
                    self.work(1, 3)
                    if fate == "exiting":
                        self.leave()
                    else:
                        self.emit(Spin(number) if fate == "spinning" else Call(park, (number,)))
                    self.use_frame()
                self.emit(Call(serve.name))
                self.emit(Call("use", (Read(parameter),)))
            else:
                self.work(1, 3)
                result = self.end_thread(fate)
        self.thread = starter
        stack = self.choose({0: 3, 256 * 1024: 1})
        self.emit(Call("start", (number, function.name, making, int(fate == "detached"), stack)))
        self.await_thread(number, fate, result)

    def await_thread(self, number: int, fate: str, result: Pointer | None) -> None:
        if fate in ("parked", "spinning"):
            self.emit(Call("await_parked" if fate == "parked" else "await_in_place", (number,)))
        elif fate in ("detached", "unjoined"):
            self.emit(Call("await_gone", (number,)))
            if fate == "unjoined":  # the program has its handle, and could still join it
                self.heap.store(Root("result of a thread that can be joined", number), result)
        elif result and not self.slips():
            place = self.empty_place()
            if isinstance(place, Member):  # C may work its address out before the call
                self.emit(Call("await_gone", (number,)))
            self.emit(Assign(place, Call("join_for_result", (number,))))
            self.heap.store(cell_of(place), result)
        else:
            self.emit(Call("join", (number,)))
        self.heap.blame(f"result of {self.threads[number]}")

    def fork(self) -> None:
        parent = self.heap, self.image, self.has_plugin, self.threads
        self.heap, self.threads = self.heap.copy(), dict(self.threads)
        for root in self.heap.roots():
            if root.thread not in (None, self.thread) or root.kind.startswith("result"):
                self.heap.store(root, None)
        self.heap.blame("a thread that a fork left behind")
        self.new_image(CHILD_ENDINGS).inherited = frozenset(b.size for b in self.heap.blocks)
        with self.inside("child") as function:
            self.emit(Call("announce", (self.program.seed, self.image)))
            self.work(1, 4)
            if self.chance(0.2):
                self.run_thread(self.choose(FATES))
            self.descend(self.random.randint(0, 1))
        self.heap, self.image, self.has_plugin, self.threads = parent
        self.emit(Fork(Call(function.name)))
        self.use_frame()

    def new_image(self, endings: dict[str, int]) -> Image:
        self.image = len(self.program.images)
        may_exec = self.image + 1 < MOST_IMAGES
        image = Image(self.choose(endings if may_exec else endings | {"exec": 0}))
        self.program.images.append(image)
        return image

    def judge(self) -> None:
        self.program.images[self.image].truths = self.heap.truths(self.image, self.threads)

    def leave(self) -> None:
        self.judge()
        ending = self.program.images[self.image].ending
        if ending != "exec":
            self.emit(Call("quit" if ending == "exit" else "quit_at_once"))
            return
        self.emit(Call("execute", (len(self.program.images),)))
        before = self.heap, self.image, self.thread, self.has_plugin, self.threads
        self.execute()
        self.heap, self.image, self.thread, self.has_plugin, self.threads = before

    def start_spinner(self) -> None:
        """Only near the end, since it takes a core."""
        if self.chance(0.15):
            self.run_thread("spinning")

    def descend(self, depth: int) -> None:
        """Ends the image from some calls further down, with the locals on the way still in use."""
        if depth:
            with self.inside("nested") as function:
                self.work(0, 2)
                self.descend(depth - 1)
            self.emit(Call(function.name))
        else:
            self.start_spinner()
            if self.program.images[self.image].ending == "exit" and self.chance(0.15):
                self.run_thread("exiting")
            else:
                self.leave()
        self.use_frame()

    def execute(self) -> None:
        """A whole image, from its main function on."""
        image = self.new_image(ENDINGS)
        self.heap, self.thread, self.has_plugin = Heap(), 0, False
        self.threads = {0: "the main thread"}
        with self.inside("main") as image.main:
            self.emit(Call("announce", (self.program.seed, self.image)))
            if self.chance(0.35):
                self.open_plugin()
            self.work(1, 3)
            for _ in range(self.random.randint(0, 2 if self.image else 4)):
                event = self.choose({"thread": 7, "plugin": 2, "fork": 1})
                if event == "thread":
                    self.run_thread(self.choose(FATES))
                elif event == "plugin":
                    self.close_plugin() if self.has_plugin else self.open_plugin()
                elif len(self.program.images) < MOST_IMAGES:
                    self.fork()
                self.work(0, 2)
            if self.has_plugin and self.chance(0.3):
                self.close_plugin()
            if image.ending == "return":
                self.start_spinner()
                self.use_frame()
                self.abandon(self.frame(), "main, which returned")
                self.judge()
                living = {"a parked thread", "a spinning thread"}
                image.has_frames = not living.isdisjoint(self.threads.values())
            else:
                self.descend(self.random.randint(1, 3))
