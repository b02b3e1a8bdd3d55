"""Keeps the frames of the functional statements out of the user's tracebacks."""


def drop_own_frame(error: BaseException) -> None:
    """Removes the frame that caught `error` from its traceback. A bare `raise` does not put it back."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next


def drop_own_frames(error: BaseException) -> None:
    """Also removes the frames of the helpers in the same module, and lets go of what their variables hold."""
    caught = error.__traceback__
    drop_own_frame(error)
    while caught and (trace := error.__traceback__) and trace.tb_frame.f_globals is caught.tb_frame.f_globals:
        trace.tb_frame.clear()
        drop_own_frame(error)
