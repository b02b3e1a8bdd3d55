"""Stages `raise`, `try`, `with` and `assert`. A handler is a join that every raising path jumps to."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import as_value, boxed
from autograph.runtime.graph.ir import Const
from autograph.runtime.tracing import (
    attributes,
    boxing,
    calls,
    classes,
    control,
    host,
    joins,
    lifetimes,
    operators,
    recursion,
)
from autograph.runtime.tracing.context import Diverged, Retrace, Targets, builder, current, with_targets
from autograph.runtime.tracing.heap import Variables
from autograph.runtime.tracing.values import UNBOUND, Boxed, class_of

Code = Callable[[], Any]


def fail(exception: Any) -> NoReturn:
    """The program raises here."""
    tracer = current()
    if isinstance(exception, BaseException):
        exception.__traceback__ = exception.__context__ = None  # they would keep the tracer's frames alive
    if tracer.targets.handling is not None and tracer.targets.handling is not exception:
        real, context = (boxing.box(each, boxing.Use.READ) for each in (exception, tracer.targets.handling))
        exception = Boxed(tracer.builder.host(_chained, real, context), class_of(exception))
    propagate(exception)


def propagate(exception: Any) -> NoReturn:
    targets, cls = current().targets, class_of(exception)
    if keepers := targets.keepers:
        with_targets(lambda: propagate(lifetimes.with_keepers(exception, keepers)), keepers=())
    if cls is None or issubclass(cls, StopIteration):
        recursion.note_stop_iteration()
        if targets.leaves_generator:
            control.branch(classes.is_instance(exception, StopIteration), lambda: _stop_generator(exception))
    if targets.raise_:
        targets.raise_.jump(exception)
    _escape(exception)


def _stop_generator(exception: Any) -> NoReturn:
    if stop := current().targets.stop_:
        stop.jump()
    raise_stmt(RuntimeError("generator raised StopIteration"), exception)


def before_change(value: Any) -> None:
    """A constant exception is copied at each use, which would lose a change to it."""
    lessons = current().lessons
    if isinstance(value, BaseException) and not lessons.changes_exceptions:
        lessons.changes_exceptions = True
        raise Retrace


def changeable(value: Any) -> Any:
    """One real object for a constant exception, if the function changes any."""
    if not current().lessons.changes_exceptions:
        return value
    return control.each_option(
        value,
        lambda each: Boxed(boxing.box(each, boxing.Use.KEEP), type(each)) if isinstance(each, BaseException) else each,
    )


def _chained(exception: BaseException, context: BaseException) -> BaseException:
    if exception is not context:
        exception.__context__ = context
    return exception


def _instance(raised: Any, *cause: Any) -> BaseException:
    """Lets Python itself make and check the exception."""
    try:
        if cause:
            raise raised from cause[0]
        raise raised
    except BaseException as exception:
        return exception.with_traceback(exception.__traceback__ and exception.__traceback__.tb_next)


def raise_stmt(exception: Any = UNBOUND, *cause: Any) -> NoReturn:
    if exception is UNBOUND:
        handling = current().targets.handling
        fail(RuntimeError("No active exception to reraise") if handling is None else handling)
    if isinstance(exception, type) and issubclass(exception, BaseException):
        exception = calls.call(exception)
    cls = class_of(exception)
    is_exception = cls is not None and issubclass(cls, BaseException)
    if cause or not is_exception:
        made = host.call(_instance, (exception, *cause), use=boxing.Use.READ, reason=None)
        exception = Boxed(made.value, cls if is_exception else None)
    fail(exception)


def fail_assertion(message: Code | None) -> NoReturn:
    fail(calls.call(AssertionError, [message()] if message else []))


def _may_catch_memory_error(types: Code | None) -> bool:
    """Python evaluates a clause only when an exception comes, so this does it in a block that is thrown away."""
    if types is None:
        return True
    b, error = builder(), Boxed(boxed(None), MemoryError)
    trial, arrivals = joins.Join(b.new_node("scope")), len(current().arrivals)
    trial.run(b.new_block(trial.node), lambda: with_targets(lambda: classes.is_instance(error, types()), Targets()))
    outcomes = [as_value(edge.changes[trial.result]) for edge in trial.edges]
    current().take_back_arrivals(arrivals)
    return any(not isinstance(outcome, Const) or outcome.value for outcome in outcomes)


def _catch(body: Code, handle: Callable[[Any], Any], variables: Variables | None, sees_memory_error: bool) -> Any:
    def handled(exception: Any) -> Any:
        exception = changeable(exception)
        if class_of(exception) is None:  # it may be our own failure, from a host call or a recursion
            control.branch(classes.is_instance(exception, StagingError), lambda: _escape(exception))
        return with_targets(lambda: handle(exception), handling=exception)

    sees = sees_memory_error or current().targets.sees_memory_error

    def guarded(caught: joins.Join) -> Any:
        return with_targets(body, raise_=caught, sees_memory_error=sees, leaves_generator=False, stop_=None, keepers=())

    return control.intercept(guarded, handled, variables)


def _escape(exception: Any) -> NoReturn:
    builder().terminate("raise", boxing.box(exception, boxing.Use.READ))
    raise Diverged


def with_cleanup(body: Code, cleanup: Callable[[Any], Any], variables: Variables | None) -> None:
    """`cleanup(exception)` runs on every way out, and says whether to swallow the exception, if there is one."""
    outer = current().targets

    def on_error(exception: Any) -> None:
        swallow = functools.partial(lifetimes.keep_until_here, exception)
        control.branch(cleanup(exception), swallow, lambda: fail(exception), variables)

    def on_jump(target: joins.Join, value: Any) -> None:
        cleanup(None)
        target.jump(value)

    def guarded(jumps: Sequence[str], detours: dict[str, joins.Join]) -> None:
        if jumps:
            resume = functools.partial(on_jump, getattr(outer, jumps[0]))
            control.intercept(lambda via: guarded(jumps[1:], {**detours, jumps[0]: via}), resume, variables)
        else:

            def attempt(finished: joins.Join) -> None:
                _catch(lambda: finished.jump(inside()), on_error, variables, sees_memory_error=True)

            def inside() -> Any:
                return with_targets(body, cleanups=outer.cleanups + 1, **detours)

            control.intercept(attempt, lambda _: cleanup(None), variables)

    guarded([jump for jump in ("break_", "continue_", "return_") if getattr(outer, jump)], {})


def try_stmt(
    body: Code,
    handlers: Sequence[tuple[Code | None, Callable[[Any], Any]]],
    orelse: Code | None,
    final: Code | None,
    variables: Variables | None,
) -> None:
    def dispatch(exception: Any, remaining: Sequence[tuple[Code | None, Callable[[Any], Any]]] = handlers) -> None:
        if not remaining:
            fail(exception)
        types, handler = remaining[0]
        matches = True if types is None else classes.is_instance(exception, types())
        control.branch(
            matches, lambda: handle(handler, exception), lambda: dispatch(exception, remaining[1:]), variables
        )

    def handle(handler: Callable[[Any], Any], exception: Any) -> None:
        def let_go(_: Any) -> bool:
            lifetimes.keep_until_here(exception)
            return False

        if lifetimes.may_clean_up(exception):
            current().just_caught = exception
            with_cleanup(lambda: handler(exception), let_go, variables)
        else:
            handler(exception)

    def attempt() -> None:
        sees = any(_may_catch_memory_error(types) for types, _ in handlers)
        if not handlers:
            body()
        elif orelse is None:
            _catch(body, dispatch, variables, sees)
        else:
            control.intercept(
                lambda succeeded: _catch(lambda: succeeded.jump(body()), dispatch, variables, sees),
                lambda _: orelse(),
                variables,
            )

    def cleanup(exception: Any) -> bool:
        assert final is not None
        final()
        return False

    if final is None:
        attempt()
    else:
        with_cleanup(attempt, cleanup, variables)


class Quiet:
    """What `np.errstate` stands for when it only hides warnings, which a graph does not issue anyway."""


def with_stmt(manager: Any, body: Callable[[Any], Any], variables: Variables | None) -> None:
    if manager is Quiet:
        with_targets(lambda: body(None), quiet=True)
        return
    enter, leave = (attributes.get_attr(manager, name, UNBOUND) for name in ("__enter__", "__exit__"))
    if enter is UNBOUND or leave is UNBOUND:
        fail(TypeError(f"{classes.name_of(manager)!r} object does not support the context manager protocol"))

    def cleanup(exception: Any) -> Any:
        if exception is None:
            calls.call(leave, (None, None, None))
            return False
        b, real = builder(), boxing.box(exception, boxing.Use.READ)
        traceback = Boxed(b.emit("attribute", real, boxed("__traceback__")))
        return operators.test(calls.call(leave, (calls.call(type, [exception]), exception, traceback)))

    value = calls.call(enter)
    with_cleanup(lambda: body(value), cleanup, variables)
