"""The conditional and logical expressions that converted code calls. An operand that may not run is a block.

As in Python, a test is let go before the next operand runs.
"""

from typing import Any

from autograph.runtime.dispatch import PLAIN_TYPES, handler_of
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import NO_VARIABLES, Block, State, Variables


def if_exp(test: Any, body: Block, orelse: Block, variables: Variables = NO_VARIABLES) -> Any:
    try:
        if type(test) in PLAIN_TYPES or (handler := handler_of(test)) is None:
            if test:
                del test
                return body()
            del test
            return orelse()
        return handler.if_exp(test, body, orelse, State(variables, body, orelse))
    except BaseException as error:
        drop_own_frame(error)
        raise


def and_(left: Any, right: Block, variables: Variables = NO_VARIABLES) -> Any:
    try:
        if type(left) in PLAIN_TYPES or (handler := handler_of(left)) is None:
            if not left:
                return left
            del left
            return right()
        return handler.and_(left, right, State(variables, right))
    except BaseException as error:
        drop_own_frame(error)
        raise


def or_(left: Any, right: Block, variables: Variables = NO_VARIABLES) -> Any:
    try:
        if type(left) in PLAIN_TYPES or (handler := handler_of(left)) is None:
            if left:
                return left
            del left
            return right()
        return handler.or_(left, right, State(variables, right))
    except BaseException as error:
        drop_own_frame(error)
        raise


def both(left: Any, right: Block, variables: Variables = NO_VARIABLES) -> Any:
    """`and` where only the truth of the result is used: `left` is tested once, and operands need not be alike."""
    try:
        if type(left) in PLAIN_TYPES or (handler := handler_of(left)) is None:
            if not left:
                return False
            del left
            return right()
        return handler.and_(handler.truth(left), _truth_of(right), State(variables, right))
    except BaseException as error:
        drop_own_frame(error)
        raise


def either(left: Any, right: Block, variables: Variables = NO_VARIABLES) -> Any:
    """What `both` is to `and`, for `or`."""
    try:
        if type(left) in PLAIN_TYPES or (handler := handler_of(left)) is None:
            if left:
                return True
            del left
            return right()
        return handler.or_(handler.truth(left), _truth_of(right), State(variables, right))
    except BaseException as error:
        drop_own_frame(error)
        raise


def _truth_of(operand: Block) -> Block:
    def truth() -> Any:
        value = operand()
        handler = handler_of(value)
        return bool(value) if handler is None else handler.truth(value)

    return truth


def not_(value: Any) -> Any:
    try:
        if type(value) in PLAIN_TYPES or (handler := handler_of(value)) is None:
            return not value
        return handler.not_(value)
    except BaseException as error:
        drop_own_frame(error)
        raise
