"""Text shows the values of each run, or is refused."""

import dataclasses

import pytest

import autograph as ag
from tests.frameworks.programs import INPUTS


def formats(lib, x, w, n):
    print(f"{{top}} {x[0]:+.2f} of {n}, {'100%'!r:>{3 + 5}}")
    count = 0
    for i in range(n):
        count += 2
        line = f"trip {i:02d}"
        line += " {}: {value:.3f}".format(count, value=x[i])  # noqa: UP032
        print(line, "%s%%" % count, "n=" + str(count), count % 4, [count, {"i": i}], sep="|")  # noqa: UP031
    print(", ".join(f"{x[i]:.1f}" for i in range(4)))
    return x


def test_formatted_text_matches_eager(framework, capsys):
    staged = framework.Staged(formats)
    for x, n in INPUTS[:2]:
        framework.eager(lambda lib, _, w, n, x=x: (formats(lib, x, w, int(n)), w)[1], x, n)
        expected = capsys.readouterr().out
        staged.results(x, n)
        assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected.splitlines())


def test_percent_with_a_numeric_format(framework, capsys):
    def program(lib, x, w, n):
        print("%5.2f after %d" % (x[0], n))  # noqa: UP031
        return x

    if framework.__name__.endswith("torch"):
        with pytest.raises(ag.StagingError, match=r"test_printing.py:\d+: .*write an f-string"):
            framework.Staged(program).results(*INPUTS[0])
    else:
        framework.Staged(program).results(*INPUTS[0])
        assert capsys.readouterr().out == " 0.50 after 3\n"


def test_text_may_be_made_anywhere(framework, capsys):
    def describe(value, pattern="n is %s"):
        return pattern % value

    def program(lib, x, w, n):
        lines = [describe(int(n)), f"{x[0]:.2f}"]
        lines.append("+".join(map(str, [int(n), 1])))
        print(*lines, len(lines))
        return x

    framework.Staged(program).results(*INPUTS[0])
    assert capsys.readouterr().out == "n is 3 0.50 3+1 3\n"


def test_text_may_be_formatted_in_place(framework, capsys):
    def program(lib, x, w, n):
        text, texts, holder = "n is %s", ["[%s]"], Holder("<%s>")
        text %= int(n)
        texts[0] %= int(n)
        holder.value %= int(n)
        print(text, *texts, holder.value)
        return x

    framework.Staged(program).results(*INPUTS[0])
    assert capsys.readouterr().out == "n is 3 [3] <3>\n"


class Holder:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return f"Holder({self.value!r})"


@pytest.mark.parametrize(
    "use",
    [
        lambda n: str(n) == "3",
        lambda n: len(f"{n}"),
        lambda n: {"3": 1}.get("%d" % n, 0),  # noqa: UP031
        lambda n: "{}".format(n).startswith("3"),  # noqa: UP032
        lambda n: "3" in repr(n),
        lambda n: int(format(n, "d")),
        lambda n: len(str(Holder(n))),
    ],
)
def test_text_that_shows_a_staged_value_is_not_a_string(framework, use):
    with pytest.raises(ag.StagingError, match=r"\.py:\d+: .*(known only when the graph runs|formatted while)"):
        framework.Staged(lambda lib, x, w, n: use(n)).results(*INPUTS[0])


def test_text_that_shows_a_staged_value_cannot_be_returned(framework):
    with pytest.raises(ag.StagingError, match=r"\.py:\d+: .*known only when the graph runs"):
        framework.Staged(lambda lib, x, w, n: f"{n}").results(*INPUTS[0])


def test_text_as_a_key_unrolls_a_loop_of_known_length(framework):
    def program(lib, x, w, n):
        scales, total = {f"w{i}": i + 1 for i in range(4)}, 0
        for i, item in enumerate(x):
            total = total + item * scales.get(f"w{i}", 0)
        return total

    expected = program(None, INPUTS[0][0], None, None)
    assert float(framework.Staged(program).results(*INPUTS[0])[0]) == pytest.approx(expected)


def test_the_message_of_a_raise_shows_values(framework):
    def program(lib, x, w, n):
        message = f"x is {x[0]:.2f}"
        if n > 0:
            raise ValueError(message + " after %s" % int(n))  # noqa: UP031
        return x

    shown = r"\? after \?" if framework.__name__.endswith("torch") else "0.50 after 3"
    with pytest.raises(framework.RunError, match=f"ValueError: x is {shown}"):
        framework.Staged(program).results(*INPUTS[0])


def test_an_error_that_is_raised_while_tracing_keeps_its_message(framework):
    def program(lib, x, w, n):
        raise KeyError(f"{x.shape[0]} items, starting with {x[0]:.2f}")

    with pytest.raises(KeyError, match=r"4 items, starting with \?"):
        framework.Staged(program).results(*INPUTS[0])


def test_a_dataclass_shows_its_values(framework, capsys):
    @dataclasses.dataclass
    class Report:
        loss: object

    def program(lib, x, w, n):
        print(Report(x[1]), f"{Report(x[1])}")
        return x

    framework.Staged(program).results(*INPUTS[0])
    assert capsys.readouterr().out.count("-1.25") == 2


def test_text_that_depends_on_the_path_is_refused(framework):
    def program(lib, x, w, n):
        print(f"up {x[0]}" if n else "down")
        return x

    with pytest.raises(ag.StagingError, match="print the text where it is formatted"):
        framework.Staged(program).results(*INPUTS[0])


def test_plain_fields_are_formatted_in_order(capsys):
    def program():
        items = [1, 2]
        print(f"{items} {items.pop()} {items!s:>{items[0] + 4}}", "{}{k}".format(*items, **{"k": 7 % 4}), 7 % 4)

    ag.convert(program)()
    assert capsys.readouterr().out == "[1, 2] 2   [1] 13 3\n"
