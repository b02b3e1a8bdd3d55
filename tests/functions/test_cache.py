import concurrent.futures
import gc
import logging
import multiprocessing
import sys
import threading
import weakref

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.calling import cache


class Config:
    def __init__(self, scale):
        self.scale = scale


def compile_count(staged):
    return staged._by_position.compile_count


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda n: np.zeros(n % 7).sum() + n, lambda i: i),
        (lambda x: x * 2, lambda i: i / 3),
        (lambda x: x.sum(), np.ones),
        (lambda text: len(text), str),
        (lambda numbers: len(numbers), lambda i: [0.5] * (i % 200)),
        (lambda config: config.scale + 1, Config),
        (lambda f: f(1), lambda i: lambda x: x + i),
    ],
    ids="ints floats lengths strings lists objects closures".split(),
)
def test_ever_new_arguments_cost_few_traces_and_no_memory(function, argument):
    staged, blocks = ag.function(function), []
    for part in np.split(np.arange(10_000), 10):
        for i in part.tolist():
            assert staged(argument(i)) == function(argument(i))
        blocks.append(sys.getallocatedblocks())
    assert staged.trace_count < 10 and compile_count(staged) < 10
    assert np.median(np.diff(blocks)) < 100


def test_the_most_specific_trace_serves_a_call(stage):
    staged = stage(lambda x: x + 1)
    general = staged.get_concrete_function(ag.ArraySpec((None, None))).trace
    specific = staged.get_concrete_function(ag.ArraySpec((None, 2))).trace
    assert staged._by_position.trace_for([np.ones((3, 2))])[0] is specific
    assert staged._by_position.trace_for([np.ones((3, 3))])[0] is general


def test_the_cache_is_bounded_and_lets_go():
    staged, references = ag.function(lambda value: value.n, backend="numpy"), []
    for n in range(cache.MOST_TRACES + 5):
        cls = type("Fresh", (), {"n": n, "__module__": __name__})
        references.append(weakref.ref(cls))
        assert staged(cls()) == n
    gc.collect()
    assert len(staged._by_position.traces) == cache.MOST_TRACES and references[0]() is None


def test_layouts_cost_a_bounded_number_of_compiles():
    def add(a, b, c):
        return a + b + c

    staged, base = ag.function(add, backend="numpy"), np.arange(16.0).reshape(4, 4)
    layouts = [base[:2, :2].copy(), base[:2, :2], base[::2, ::2]]
    for choice in np.ndindex(3, 3, 3):
        arrays = [layouts[i] for i in choice[::-1]]
        assert staged(*arrays).tolist() == add(*arrays).tolist()
    assert compile_count(staged) <= cache.MOST_LAYOUTS + 1


def test_no_argument_is_kept_alive(stage):
    staged = stage(lambda config, f, x: f(x) * config.scale)
    config, x = Config(np.ones(2)), np.ones(2)
    arguments = [config, lambda x, config=config: x, x]
    staged(*arguments)
    staged.get_concrete_function(*arguments)
    references = list(map(weakref.ref, [*arguments, config.scale]))
    del arguments, config, x
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_it_logs_why_it_traced_again(stage, caplog):
    staged = stage(lambda config: config.scale)
    with caplog.at_level(logging.INFO, "autograph"):
        staged(Config(1))
        staged(Config(2))
    assert caplog.messages[-1] == "traced <lambda> again: config.scale is no longer 1"


def test_a_hot_int_that_decides_a_size_is_compiled_in():
    def churn(n, trips):
        x = np.ones(n)
        for _ in range(trips):
            x = np.sin(x)
        return x

    staged = ag.function(churn)
    staged(1, 1), staged(2, 2)
    while compile_count(staged) < 3:
        result = staged(3, 20_000)
    assert [layout.fixed for layout in staged._by_position._entries[-1].variant.layouts] == [3, 20_000]
    np.testing.assert_allclose(result, churn(3, 20_000))
    np.testing.assert_allclose(staged(4, 5), churn(4, 5))
    assert staged.trace_count == 2


def test_threads_share_one_trace(stage):
    staged, barrier = stage(lambda x, scale: (x * scale).sum()), threading.Barrier(8)

    def work(thread):
        barrier.wait()
        return [staged(np.ones(thread + n), scale=n) == (thread + n) * n for n in range(50)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(map(all, pool.map(work, range(8))))
    assert staged.trace_count <= 3


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_trace_can_trace():
    began, forked = threading.Event(), threading.Event()

    @ag.do_not_convert
    def pause():
        began.set()
        forked.wait()

    thread = threading.Thread(target=ag.function(lambda: pause()))
    thread.start()
    began.wait()
    staged = ag.function(lambda x: x + 1)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(staged(6)), daemon=True)
    child.start()
    forked.set()
    thread.join()
    child.join(30)
    assert child.exitcode == 7


def test_a_spec_is_no_argument(stage):
    with pytest.raises(TypeError, match="get_concrete_function"):
        stage(lambda x: x)(ag.ArraySpec((2,)))


def test_an_unaligned_array_is_served(stage):
    x = np.frombuffer(bytearray(25), np.float64, offset=1)
    x[:] = 1, 2, 3
    assert stage(lambda x: x.sum())(x) == 6


def test_unconverted_code_calls_a_staged_function_inline(stage):
    offset = np.zeros(1)
    inner, level = stage(lambda x: x + offset), stage(lambda: offset[0])
    level()  # so that it has an entry which fits a call during the trace

    @ag.do_not_convert
    def helper(x):
        return inner(x=x) + level()

    outer = stage(lambda x: helper(x))
    outer(np.ones(1))
    offset += 1
    assert outer(np.ones(1)).tolist() == [3]
    assert (outer.trace_count, inner.trace_count, outer.get_concrete_function(np.ones(1)).explain()) == (1, 0, "")


def test_a_raising_error_state_is_refused(stage):
    staged = stage(lambda x: 1 / x)
    for _ in range(2):
        with np.errstate(divide="raise"), pytest.raises(ag.StagingError, match=r"np\.errstate\(divide='raise'\)"):
            staged(np.zeros(1))
        with np.errstate(all="ignore"):
            assert staged(np.zeros(1))[0] == np.inf


def test_a_call_ends_though_no_trace_ever_fits(stage):
    state = Config(0)

    @ag.do_not_convert
    def spoil():
        state.scale = type("Fresh", (), {})

    def unlucky():
        seen = state.scale
        spoil()
        return seen

    spoil()
    with pytest.raises(ag.StagingError, match="out of date at once"):
        stage(unlucky)()
