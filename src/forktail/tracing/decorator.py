"""Wraps a function so that a span covers all of its work, and its sort stays the same."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def wrap(function: Function, new_span: Callable[[], AbstractContextManager[object]]) -> Function:
    def plain(*arguments: Any, **named: Any) -> Any:
        with new_span():
            return function(*arguments, **named)

    async def coroutine(*arguments: Any, **named: Any) -> Any:
        with new_span():
            return await function(*arguments, **named)

    def generator(*arguments: Any, **named: Any) -> Any:
        with new_span():
            return (yield from function(*arguments, **named))

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    return cast(Function, functools.wraps(function)(wrapper))
