"""Failures that a user can act on. Each message names the thing, the cause and the remedy."""


class ForktailError(Exception):
    """The base of every error that forktail raises on purpose."""


class InputError(ForktailError):
    """A recording, a trace, a suppression file or an argument cannot be used."""


class LaunchError(ForktailError):
    """Recording could not start. `status` is what `forktail record` exits with."""

    def __init__(self, message: str, status: int = 125) -> None:
        super().__init__(message)
        self.status = status
