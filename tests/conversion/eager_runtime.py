"""An `ag__` for staging mode that just runs Python, so that converted code can be compared with the original."""

import builtins
import collections.abc
import operator
import sys

from autograph.staging_source import convert_for_staging

COMPARISONS = {
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
SELF_MATCHING = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


class Jump(BaseException):
    pass


class Break(Jump):
    pass


class Continue(Jump):
    pass


class Return(Jump):
    pass


class Unsupported(BaseException):
    pass


class Starred:
    def __init__(self, value):
        self.value = value


def run_body(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Return as jump:
        return jump.args[0]


def flatten(entries, items=iter):
    return [item for entry in entries for item in (items(entry.value) if type(entry) is Starred else [entry])]


def cells_of(function):
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def forget_dead(variables):
    """Unbinds what the converter calls dead, so that a wrong answer from liveness fails the test."""
    if variables:
        closure, live = variables
        for name, cell in cells_of(closure).items():
            if name not in live:
                del cell.cell_contents


class Eager:
    Starred = Starred
    slice, truth, not_, length = slice, bool, operator.not_, len
    get_attr, set_attr, del_attr, has_attr, is_instance = getattr, setattr, delattr, hasattr, isinstance
    get_item, set_item, del_item = operator.getitem, operator.setitem, operator.delitem

    def __init__(self, code):
        self.codes = code.codes

    def variables(self, closure, live):
        return closure, live

    def if_stmt(self, test, body, orelse, variables):
        self.if_chain([(lambda: test, body)], orelse, variables)

    def if_chain(self, branches, orelse, variables):
        if block := next((body for test, body in branches if test()), orelse):
            block()
        forget_dead(variables)

    def while_stmt(self, test, body, orelse, variables):
        self.for_stmt(iter(lambda: bool(test()), False), lambda _: body(), orelse, variables)

    def for_stmt(self, iterable, body, orelse, variables):
        for item in iterable:
            try:
                body(item)
            except Break:
                break
            except Continue:
                pass
            forget_dead(variables)
        else:
            if orelse:
                orelse()
        forget_dead(variables)

    def break_stmt(self):
        raise Break

    def continue_stmt(self):
        raise Continue

    def return_stmt(self, value):
        raise Return(value)

    def try_stmt(self, body, handlers, orelse, final, variables):
        try:
            body()
        except Exception as error:
            forget_dead(variables)
            handler = next((block for types, block in handlers if not types or isinstance(error, types())), None)
            if handler is None:
                raise
            handler(error)
        else:
            if orelse:
                orelse()
        finally:
            if final:
                final()
        forget_dead(variables)

    def with_stmt(self, manager, body, variables):
        pending = None
        with manager as value:
            try:
                body(value)
            except Jump as jump:
                pending = jump
        if pending:
            raise pending
        forget_dead(variables)

    def raise_stmt(self, *args):
        if len(args) == 2:
            raise args[0] from args[1]
        raise args[0] if args else sys.exception()

    def assert_stmt(self, test, message):
        if not test:
            raise AssertionError(*[message()] if message else [])

    def unsupported(self, what):
        raise Unsupported(what)

    def if_exp(self, test, body, orelse, variables):
        return body() if test else orelse()

    def and_(self, left, right, variables):
        return left and right()

    def or_(self, left, right, variables):
        return left or right()

    def binary(self, name, left, right):
        return getattr(operator, f"__{name}__")(left, right)

    def inplace(self, name, left, right):
        return self.binary(f"i{name}", left, right)

    def unary(self, name, value):
        return getattr(operator, name)(value)

    def compare(self, name, left, right):
        return (COMPARISONS.get(name) or getattr(operator, name))(left, right)

    def bind(self, name, value):
        return value

    def read(self, variable):
        try:
            return variable()
        except NameError as error:
            if error.name in sys._getframe(1).f_code.co_freevars + sys._getframe(1).f_code.co_cellvars:
                raise UnboundLocalError(error.name) from None
            raise

    def load(self, function, name):
        if name in cells_of(function):
            return cells_of(function)[name].cell_contents
        return eval(name, function.__globals__, {})

    def imported(self, function, name, member=None):
        level = len(name) - len(name.lstrip("."))
        return __import__(name[level:], function.__globals__, None, [member or "__name__"], level)

    def store(self, function, name, value):
        if name in cells_of(function):
            cells_of(function)[name].cell_contents = value
        else:
            function.__globals__[name] = value

    def delete(self, function, name):
        del function.__globals__[name]

    def enter(self, captured, nonlocals):
        assert all(group is None or group.__closure__ for group in (captured, nonlocals))

    def made_function(self, function):
        assert function.__code__ in self.codes

        def call(*args, **kwargs):
            return run_body(function, *args, **kwargs)

        call.__name__, call.__qualname__, call.__doc__ = function.__name__, function.__qualname__, function.__doc__
        return call

    def resolve(self, function):
        return function

    spread = spread_mapping = resolve

    def unpack(self, value, count, star):
        items = list(value)
        if star is not None and len(items) >= count - 1:
            end = len(items) - (count - 1 - star)
            items[star:end] = [items[star:end]]
        if len(items) != count:
            raise ValueError("wrong number of values to unpack")
        return tuple(items)

    def new_tuple(self, *items):
        return items

    def new_list(self, *entries):
        return flatten(entries)

    def new_set(self, *entries):
        return set(flatten(entries))

    def new_dict(self, *entries):
        return dict(flatten(entries, dict.items))

    def join_text(self, *parts):
        return "".join(parts)

    def format_value(self, value, conversion, spec):
        return format({"r": repr, "s": str, "a": ascii}[conversion](value) if conversion else value, spec)

    def generator(self, producer):
        yield from self.comprehension("list", producer)

    def comprehension(self, kind, producer):
        items = []
        run_body(producer, items.append)
        return getattr(builtins, kind)(items)

    def is_sequence(self, value):
        return isinstance(value, collections.abc.Sequence) and not isinstance(value, str | bytes | bytearray)

    def is_mapping(self, value):
        return isinstance(value, collections.abc.Mapping)

    def match_attribute(self, value, cls, position):
        return value if cls in SELF_MATCHING else getattr(value, cls.__match_args__[position])


def run_eagerly(function, *args):
    code = convert_for_staging(function)
    converted = code.instantiate(Eager(code), function)
    converted.__defaults__, converted.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return run_body(converted, *args)
