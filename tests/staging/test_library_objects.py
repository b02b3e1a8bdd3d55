"""What NumPy and SciPy hand on, to a callback or in an array of objects, is the user's own object."""

import functools
import json

import numpy as np
import pytest
import scipy.optimize

import autograph as ag

FIRST, SECOND = np.array([1.0, -2, 3]), np.array([-1.0, 2, 0.5])


class Objective:
    def __init__(self):
        self.calls = 0

    def __call__(self, point):
        self.calls += 1
        return (point**2).sum()

    def value(self, point):
        return self(point)


def logged(point, log):
    log.append(point[0])
    return (point**2).sum()


def minimise(function, start, **more):
    return scipy.optimize.minimize(function, start, options={"maxiter": 1}, **more).x


def test_a_callback_changes_its_extra_arguments(agrees):
    def program(x):
        by_args, by_partial, by_method = [], [], []
        minimise(lambda point, inner, log: inner(point, log), x, args=(logged, by_args))
        minimise(functools.partial(logged, log=by_partial), x)
        np.frompyfunc(by_method.append, 1, 1)(x)
        return by_args, by_partial, by_method

    agrees(program, FIRST, SECOND)


def test_a_callback_changes_its_own_instance(agrees):
    def program(given, x):
        called, bound = Objective(), Objective()
        for function in (given, called, bound.value):
            minimise(function, x)
        return given.calls, called.calls, bound.calls

    agrees(program, (Objective(), FIRST), (Objective(), SECOND))


def test_an_array_of_objects_holds_the_originals(agrees):
    def program(x):
        rng, agents, records = np.random.default_rng(0), [Objective(), Objective()], [{"n": 0}, {"n": 1}]
        for agent in rng.permutation(agents):
            agent.calls += 1
        rng.choice(records)["n"] += x[0]
        return [agent.calls for agent in agents], records

    agrees(program, FIRST, SECOND)


def test_id_tells_objects_apart(agrees):
    def program(x):
        first, second = [x[0]], [x[0]]
        return len({id(first), id(second), id(first), id(x), id(x)})

    agrees(program, FIRST, SECOND)


def test_id_of_a_new_array_is_refused(stage):
    with pytest.raises(ag.StagingError, match="`id`"):
        stage(lambda x: id(x[1:]))(FIRST)


def test_an_array_added_to_a_list_in_place_makes_an_array(agrees):
    def program(x):
        totals = original = [1.0, 2.0, 3.0]
        totals += x
        return totals, original

    agrees(program, FIRST, SECOND)


def test_real_lists_of_numpy_scalars_are_ordered(agrees):
    def program(x):
        rows = [[v] for v in x if v > 0]
        return rows[0] < rows[1], max(rows)

    agrees(program, FIRST, SECOND)


def test_a_callback_inside_another_argument_changes_outside_state(agrees_over_time):
    def scenario(decorate):
        calls = 0

        def counted(point):
            nonlocal calls
            calls += 1
            return (point**2).sum()

        @decorate
        def constrained(x):
            minimise(np.linalg.norm, x, constraints={"type": "ineq", "fun": counted})
            return calls

        @decorate
        def wrapped(x):
            minimise(functools.partial(counted), x)
            return calls

        return [program(x) for program in (constrained, wrapped) for x in (FIRST, SECOND)]

    agrees_over_time(scenario)


def test_a_stream_of_the_users_is_written_to(agrees):
    class Stream:
        text = ""

        def write(self, text):
            self.text += text

    def program(x):
        printed, dumped = Stream(), Stream()
        print(x[0], file=printed)
        json.dump(x.tolist(), dumped)
        return printed.text, dumped.text

    agrees(program, FIRST, SECOND)
