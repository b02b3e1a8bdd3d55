"""Text that is formatted for `print` shows the values of each run."""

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


def test_text_that_was_formatted_while_tracing_is_refused(framework):
    def describe(value):
        return f"x is {value}"

    def program(lib, x, w, n):
        print(describe(x))
        return x

    with pytest.raises(ag.StagingError, match=r"test_printing.py:\d+: .*was formatted while"):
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
