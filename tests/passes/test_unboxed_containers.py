"""Containers of numbers leave Python out of the loop, and keep every member's value, class and place."""

import collections
import heapq
import math
import signal
import subprocess
import sys

import numpy as np
import pytest

import autograph as ag

VALUES = np.random.default_rng(0).integers(0, 40, 300)


def sorted_by_a_heap(values):
    heap, result = [(0, 0)], []
    for position, value in enumerate(values):
        heapq.heappush(heap, (value / 4, position % 3))
    while len(heap) > 20:
        result.append(heapq.heappop(heap)[0])
    return heap, np.array([heap[0][1]]), len(result)


def breadth_first(values):
    queue, seen, order = collections.deque([(0, 1)]), {0}, []
    while queue:
        node, depth = queue.popleft()
        order.append((node, depth))
        for following in (int(values[node]), int(values[node + 40])):
            if following not in seen:
                seen.add(following)
                queue.append((following, depth + 1))
    return np.array(order), list(seen)


def tallies(values):
    counts, last = collections.defaultdict(int), {}
    for position, value in enumerate(values):
        counts[value, position % 5] += 1
        last[value] = last.get(value, -1.0) + position
    return counts, last


def sieve(values):
    is_prime = [True] * len(values)
    for number in range(2, len(values)):
        for multiple in range(2 * number, len(values), number):
            is_prime[multiple] = False
    return is_prime[-9:]


def none_found(values):
    found = []
    for value in values:
        if value > 100:
            found.append(value)
    return np.array(found)


def returns_early(values):
    stack = []
    for value in values:
        while stack and stack[-1] > value:
            stack.pop()
        stack.append(value)
        if len(stack) == 7:
            return stack
    return []


@pytest.mark.parametrize("function", [sorted_by_a_heap, breadth_first, tallies, sieve, none_found, returns_early])
def test_the_same_members_come_out(optimised_nodes, function):
    assert repr(ag.function(function)(VALUES)) == repr(function(VALUES))
    assert any(node.op == "poke" for node in optimised_nodes)


@pytest.mark.parametrize("mistake", range(5))
def test_the_errors_are_pythons(mistake):
    def drain(values, mistake):
        stack, heap, queue, table = [1], [1], collections.deque([1]), {(1, 2): 3}
        for value in values:
            if mistake == 0:
                stack.pop()
            elif mistake == 1:
                heapq.heappop(heap)
            elif mistake == 2:
                queue.popleft()
            elif mistake == 3:
                stack[value] = 2
            else:
                table[1, 2] = table[value, 2]

    errors = []
    for function in (drain, ag.function(drain)):
        with pytest.raises(LookupError) as caught:
            function(VALUES, np.int64(mistake))
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_a_list_too_long_for_memory():
    def fill(count):
        flags = [0] * count
        for position in range(3):
            flags[position] = 1
        return flags[0]

    with pytest.raises(MemoryError):
        ag.function(fill)(np.int64(2**62))


def test_tuples_that_share_a_nan_are_ordered_by_the_rest():
    def drain(values):
        heap, digest = [], 0
        for position in range(len(values)):
            heapq.heappush(heap, (math.nan, -position))
        while heap:
            digest = (3 * digest + heapq.heappop(heap)[1]) % 1009
        return digest

    assert ag.function(drain)(VALUES) == drain(VALUES)


def test_an_interrupt_stops_a_loop_that_fills_long_lists():
    @ag.function
    def refill(size, trips, done):
        for trip in range(trips):
            flags = [0] * size
            for position in range(2):
                flags[position] = trip
            done[0] = flags[1]

    done = np.zeros(1, np.int64)
    refill(np.int64(2), np.int64(1), done)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            refill(np.int64(1_000_000), np.int64(2_000), done)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert done[0] < 1_000


OUT_OF_MEMORY = """
import resource
import numpy as np
import autograph as ag

@ag.function
def fill(count):
    table, refused, found = {}, 0, 0
    for key in range(count):
        try:
            table[key] = key
        except MemoryError:
            refused += 1
            if refused == 100:
                break
    for key in range(len(table)):
        found += table[key] == key
    return refused, found == len(table)

fill(np.int64(5))
with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + 2**24
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
assert fill(np.int64(10**8)) == (100, True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_dict_that_cannot_grow_keeps_its_members(tmp_path):
    (script := tmp_path / "fill.py").write_text(OUT_OF_MEMORY)
    subprocess.run([sys.executable, script], check=True, timeout=60)
