"""Click's options for the entries of the table in capture/options.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from forktail.capture.kinds import Option
from forktail.capture.options import TABLE
from forktail.capture.plan import Plan
from forktail.cli.options import Function
from forktail.errors import InputError


def _flag(option: Option[Any, Any], **settings: Any) -> Callable[[Function], Function]:
    """It leaves the text as it is, so that the table alone says what is wrong with it."""
    if option.metavar is None:
        settings |= {"is_flag": True, "default": bool(option.default)}
    if choices := option.choices:
        settings["shell_complete"] = lambda _context, _option, start: [
            choice for choice in choices if choice.startswith(start)
        ]
    help = f"{option.help}{' Repeatable.' * option.is_repeatable}"
    settings = {
        "metavar": option.metavar,
        "multiple": option.is_repeatable,
        "help": help,
    } | settings
    return click.option(*option.flags, option.name, **settings)


def named(name: str, **settings: Any) -> Callable[[Function], Function]:
    """For another command that has one of the options of record."""
    return _flag(TABLE[name], **settings)


def of_record(function: Function) -> Function:
    for option in reversed(TABLE.values()):
        function = _flag(option)(function) if option.help else function
    return function


def plan_of(context: click.Context) -> Plan:
    """Of only what was given, since click's False for an absent --heap would turn the heap off."""
    given = {
        name: value
        for name, value in context.params.items()
        if name in TABLE and context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    return Plan(**given)


def parsed_by(parse: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback, for a command that makes no plan."""

    def callback(_context: click.Context, _option: click.Parameter, given: Any) -> Any:
        try:
            return None if given is None else parse(given)
        except InputError as error:
            raise click.BadParameter(str(error)) from None

    return callback
