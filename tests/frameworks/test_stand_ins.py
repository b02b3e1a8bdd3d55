"""Questions about the class of a staged Python value have Python's answers."""

import numbers

import numpy as np
import pytest

import autograph as ag


def matched(value):
    match value:
        case str():
            return 1
        case (bool(), int()):
            return 2
        case bool():
            return 3
        case int(number):
            return number + 10
        case numbers.Real():
            return 4
    return 5


def questions(n):
    count, mean, found = 0, 0.0, False
    for i in range(n):
        count, mean = count + 1, mean + i / 2
        if i == 2:
            found = True
    values = [count, mean, found, f"{count}", (found, count), range(n)]
    classes = [int, float | str, (bool, range), numbers.Integral, type(n)]
    answers = [isinstance(value, cls) for value in values for cls in classes]
    answers += [type(count) is int, type(mean) is float, type(found) is bool, type(f"{count}") is str]
    answers += [found is True, found is False, found is not True, found is not False, count is True]
    return sum(int(answer) * 3 + position * answer for position, answer in enumerate(answers)), *map(matched, values)


def test_answers_are_pythons(framework):
    staged = framework.stage(ag.convert(lambda n: [x + int(n) for x in questions(n)]), np.int32(1))
    for n in np.int32([1, 4]):
        assert staged(n) == [x + n for x in questions(n)]


def total_of(n):
    total = 0
    for _ in range(n):
        total += 0.5
    return total


@pytest.mark.parametrize("question", [lambda x: isinstance(x, int), lambda x: type(x * 2) is int, matched])
def test_a_class_that_depends_on_the_path_is_refused(framework, question):
    with pytest.raises(ag.StagingError, match=r"test_stand_ins.py:\d+: whether this value is float or int"):
        framework.stage(ag.convert(lambda n: question(total_of(n))), np.int32(1))(np.int32(1))


def test_an_answer_that_holds_on_every_path_is_given(framework):
    def program(n):
        total = total_of(n)
        return total + isinstance(total, int | float) + isinstance(total / 2, float) + (type(float(total)) is float)

    assert framework.stage(ag.convert(program), np.int32(1))(np.int32(2)) == 4


def test_a_true_pattern_does_not_pass_over_a_staged_bool(framework):
    def program(n):
        match bool(n):
            case True:
                return n
        return -n

    with pytest.raises(ag.StagingError, match=r"test_stand_ins.py:\d+: .*write an `if`"):
        framework.stage(ag.convert(program), np.int32(1))(np.int32(1))
