"""The errors that users meet."""


class InputError(ValueError):
    """The user's input is wrong. The message names the place, the cause and the fix."""


class FitError(InputError):
    """A subset has no fit under the chosen model, so no value can be given."""
