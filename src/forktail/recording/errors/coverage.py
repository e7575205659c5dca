"""What is missing from the errors, and how much of the heap --memcheck watched."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import fields

from forktail.model.errors import Guarding
from forktail.model.gaps import Gap, explain, explain_by
from forktail.recording.errors.incidents import Incident, incidents
from forktail.recording.load.contents import Contents
from forktail.recording.tree.census import Census


def _why_no_stack(it: Incident, contents: Contents, census: Census) -> Gap:
    id, options = it.process.id, contents.options
    if not (options.heap or options.rules.need_agent):
        return explain(id, "errors", "no-crash-stack:no-agent")
    obstacle = "" if it.node.image else census.obstacle(it.node)
    if obstacle and obstacle != "skipped":
        return explain_by(id, "no-crash-stack", obstacle)
    is_skipped = options.heap and it.process.heap == "skipped" and not it.node.image
    return explain(id, "errors", "no-crash-stack:skipped" if is_skipped else "no-crash-stack")


def error_gaps(contents: Contents, census: Census) -> Iterator[Gap]:
    for it in incidents(contents, census) if contents.tells_of_errors else ():
        if not it.is_reported:
            yield _why_no_stack(it, contents, census)
        elif it.crash and it.crash.number in it.told.no_threads:
            cause = it.told.no_threads[it.crash.number]
            yield explain_by(it.process.id, "no-other-threads", cause)
    for node, process in zip(census.ids, census.processes, strict=True):
        if not (told := contents.errors.get(node.image or 0)):
            continue
        if told.dropped:
            yield explain(process.id, "errors", "errors-dropped", told.dropped)
        if told.checking and told.checking.cause and process.heap == "recorded":
            yield explain_by(process.id, "no-memcheck", told.checking.cause)


def guarding(contents: Contents, census: Census, processes: Collection[str]) -> Guarding:
    images = (node.image or 0 for node, id in census.ids.items() if id in processes)
    found = [it.checking for it in filter(None, map(contents.errors.get, images)) if it.checking]
    return Guarding(*(sum(getattr(it, each.name) for it in found) for each in fields(Guarding)))
