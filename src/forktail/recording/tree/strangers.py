"""Finds the children that nobody recorded, where the kernel has not told of every fork.

An agent tells of each child that a hook reaps, of each time that one has been reaped without a
hook, and of children that it leaves at its exit. Each needs a known process behind it.
"""

from __future__ import annotations

from collections import Counter

from forktail.recording.tree.nodes import Life, Node

_EXEC_FAILED = 127 << 8
_WORDEXP_SHELLS = ("/bin/sh", "-c"), ("/bin/sh", "-nc")


def is_silent(node: Node) -> bool:
    """Whether it is a fork child that may have made an exec without any hook's knowledge."""
    parent = node.parent
    if node.origin != "fork" or not parent or not (parent.image or parent.spoke):
        return False
    if parent.life.said.has_mute_child:
        return False
    return not (node.image or node.spoke or node.successor or node.cause)


def is_wordexp_shell(node: Node) -> bool:
    """No hook sees its exec, and glibc names it by its path, where system and popen say `sh`."""
    is_first = node.parent and node.parent.life is node.life and node.parent.origin == "fork"
    is_unhooked = not node.path and not node.life.is_announced
    return bool(is_first and is_unhooked) and node.argv[:2] in _WORDEXP_SHELLS


def count_strangers(nodes: list[Node], known: set[int], known_nested: set[int]) -> Counter[Node]:
    """The least number of unknown processes that each image has started.

    `nodes` has parents first. The sets are of pids outside and inside other pid namespaces.
    """
    found: Counter[Node] = Counter()
    parents: dict[Life, Life | None] = {}
    excused: Counter[Life] = Counter()

    def is_failed_spawn(parent: Life, status: int | None) -> bool:
        """Each failure accounts for one child."""
        if status != _EXEC_FAILED or excused[parent] >= parent.said.failed_spawns:
            return False
        excused[parent] += 1
        return True

    for node in nodes:
        parents.setdefault(node.life, node.parent.life if node.parent else None)
        # Polling also sees libc's own children, such as that of a spawn which fails.
        is_programs = node.life.is_announced or node.life.is_counted
        if is_programs and node.parent and is_silent(node) and node.life.has_exited_normally:
            is_libcs = not node.life.is_announced and is_failed_spawn(
                node.parent.life, node.life.status
            )
            if not is_libcs:
                found[node.parent] += 1
    # A child that first speaks after its parent's exit cannot say whose it is.
    has_orphans = sum(parent is None for parent in parents.values()) > 1
    # Children that no hook has reaped, and such descendants, which only a subreaper can have.
    reapable: Counter[Life | None] = Counter()
    deeper: Counter[Life | None] = Counter()
    others: Counter[Life | None] = Counter()
    wordexp_shells: Counter[Life | None] = Counter()
    expanded = {node.life for node in nodes if is_wordexp_shell(node)}
    outlived: set[Life] = set()
    for life, parent in reversed(parents.items()):
        said = life.said
        pids = known_nested if life.is_nested else known
        for node, pid, status in said.reaped:
            if pid not in pids and not is_failed_spawn(life, status):
                found[node] += 1
        explained = said.shared + min(said.in_wordexp, wordexp_shells[life])
        rises = said.reaped_unseen[explained:]
        candidates = reapable[life] + (deeper[life] if said.adopts else 0)
        found.update(rises[candidates:])
        spare = reapable[life] + deeper[life] - min(len(rises), candidates)
        has_left_known = spare or others[life] or life in outlived
        if said.left and not (has_left_known or has_orphans or said.has_nested):
            found[said.left] += 1
        deeper[parent] += spare
        others[parent] += others[life]
        if not life.is_counted and life in expanded and parent and parent.said.in_wordexp:
            wordexp_shells[parent] += 1
        elif not life.is_counted:
            # A hook that saw it end has a status, by which a silent one is judged above.
            is_reapable = not life.is_adopted and (life.reaped or not is_silent(life.current))
            (reapable if is_reapable else others)[parent] += 1
        elif life.reaper is not parent:
            # Only those below the subreaper have left it behind.
            while parent and parent is not life.reaper:
                outlived.add(parent)
                parent = parents.get(parent)
    return found
