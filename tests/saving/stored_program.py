"""`version_1_survey.ag` holds `survey` for `SPECS`, as the first release wrote it. Never write that file again."""

import collections
import dataclasses
import heapq
import math

import numpy as np

import autograph as ag

TABLE = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -3.0], [4.0, 1.0, 0.0]])
LABELS = np.array(["low", "high"])
OPTIONS = {"name": "x", "turn": 1j}
Summary = collections.namedtuple("Summary", "arrays numbers objects")


@dataclasses.dataclass
class Account:
    balance: float
    entries: np.ndarray


class Overdrawn(ValueError):
    pass


def _fibonacci(n):
    return n if n < 2 else _fibonacci(n - 1) + _fibonacci(n - 2)


def _arrays(x, k):
    y = np.concatenate([x, x[::-1]])
    y[::2] = y[: len(x)]
    y[k] = x[0]
    np.add.at(y, k, 1.0)
    y[y > 2] = -y[y > 2]
    z = (x + 1j).astype(np.complex64)
    z.imag[0] = 4
    return y.reshape(2, -1).T.ravel(), z, TABLE @ x[:3], np.arange(len(x)) << 2, np.zeros(2, np.int8), x[k]


def _numbers(x, n):
    total = 0
    for i in range(len(x) - 1, -1, -2):
        try:
            total += x[i] * (4 // (int(n) - 2))
        except ZeroDivisionError:
            break
    while total > 1:
        total /= 2
    try:
        solved = np.linalg.solve(TABLE * (n - 3), x[:3]).round(6)
    except np.linalg.LinAlgError as error:
        raise Overdrawn("singular") from error
    return solved, total, x.argmax(), (x > 0).all(), math.floor(x.min()), _fibonacci(int(n))


def _objects(x, options):
    heap, counts = [], {}
    for value in x:
        heapq.heappush(heap, (float(value), len(heap)))
        counts[int(value) % 2] = counts.get(int(value) % 2, 0) + 1
    heap.sort(key=lambda entry: -entry[1])
    with np.errstate(all="ignore"):
        spectrum = np.fft.rfft(x)
        spectrum = spectrum * options["turn"]
    return heap, counts, f"{options['name']}: {x[0]:.2f}", spectrum, np.take(LABELS, x.argmin() % 2), list(options)


def survey(x, k, account, options, n=5):
    account.balance -= float(x.sum())
    account.entries[0] += 1
    if account.balance < 0:
        raise Overdrawn(f"by {-account.balance}") from KeyError(n)
    return Summary(_arrays(x, k), _numbers(x, n), _objects(x, options)), Account(1.0, -x)


_VECTOR = ag.ArraySpec((None,), np.float64)
SPECS = _VECTOR, ag.ArraySpec((2,), np.int64), Account(ag.ScalarSpec(float), _VECTOR), OPTIONS, ag.ScalarSpec(int)


def arguments(balance=100.0, index=1, n=4):
    return np.array([3.0, -1.0, 2.5, 8.0]), np.array([index, -1]), Account(balance, np.zeros(2)), OPTIONS, n
