"""Makes the signature of a concrete function from a Python function's parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from autograph.runtime.calling.signatures import Signature
from autograph.runtime.trace_types.inference import declared_type, trace_type

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_ANY_CALL = inspect.signature(lambda *args, **kwargs: None)


def parameters_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # some compiled functions do not say
        return _ANY_CALL


def signature_for_call(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Signature, list[Any]]:
    """Also gives the arguments in the signature's order."""
    python = parameters_of(function)
    try:
        bound = python.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{name_of(function)}{python} does not take these arguments or specs: {error}") from None
    named = [name for name, each in python.parameters.items() if each.kind in _POSITIONAL]
    names = [named[i] if i < len(named) else f"args[{i - len(named)}]" for i in range(len(bound.args))]
    defaults = {name: each.default for name, each in python.parameters.items() if each.default is not each.empty}
    values = [*bound.args, *bound.kwargs.values()]
    return Signature((*names, *bound.kwargs), tuple(map(trace_type, values)), tuple(bound.kwargs), defaults), values


def declared_signature(function: Callable[..., Any], specs: Sequence[Any]) -> Signature:
    """The specs go to the parameters in order, keyword-only ones too."""
    types, parameters = list(map(declared_type, specs)), parameters_of(function).parameters.values()
    is_variadic = any(each.kind is Parameter.VAR_POSITIONAL for each in parameters)
    count = len(types) if is_variadic else sum(each.kind in _POSITIONAL for each in parameters)
    keywords = [each.name for each in parameters if each.kind is Parameter.KEYWORD_ONLY]
    by_keyword = dict(zip(keywords, types[count:], strict=False))
    if len(types) > count + len(keywords):
        raise TypeError(
            f"{name_of(function)}{parameters_of(function)} has fewer parameters than the {len(types)} specs of its "
            "input_signature; give one spec for each"
        )
    return signature_for_call(function, types[:count], by_keyword)[0]


def lacks_self(function: Callable[..., Any], specs: Sequence[Any]) -> bool:
    """Whether these are a method's specs, which leave out its receiver."""
    names = list(parameters_of(function).parameters)
    return names[:1] in (["self"], ["cls"]) and len(specs) < len(names)


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
