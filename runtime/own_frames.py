"""Keeps the frames of the functional statements out of the user's tracebacks."""


def drop_own_frame(error: BaseException) -> None:
    """Removes the frame that caught `error` from its traceback. A bare `raise` does not put it back."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next
