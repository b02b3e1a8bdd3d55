"""Plain NumPy programs that Numba also accepts as written, each with arguments for a size."""

import heapq

import numpy as np


def _normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def life(board, generations):
    for _ in range(generations):
        rows = board[:-2] + board[1:-1] + board[2:]
        near = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
        alive = (near == 3) | ((near == 4) & (board[1:-1, 1:-1] == 1))
        if not alive.any():
            break
        board[1:-1, 1:-1] = alive
    return board


def lasso(features, targets, penalty, steps):
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        moved = weights - 0.1 * (features.T @ (features @ weights - targets)) / len(targets)
        shrunk = np.sign(moved) * np.maximum(np.abs(moved) - penalty, 0.0)
        if np.abs(shrunk - weights).max() < 1e-12:
            break
        weights = shrunk
    return weights


def sinkhorn(cost, steps):
    kernel = np.exp(-cost)
    left, right = np.ones(len(cost)), np.ones(len(cost))
    for _ in range(steps):
        left = 1.0 / (kernel @ right)
        right = 1.0 / (left @ kernel)
    return left.reshape(-1, 1) * kernel * right


def kepler(mean_anomaly, eccentricity):
    anomaly = mean_anomaly.copy()
    while True:
        step = (anomaly - eccentricity * np.sin(anomaly) - mean_anomaly) / (1 - eccentricity * np.cos(anomaly))
        anomaly -= step
        if np.abs(step).max() < 1e-10:
            return anomaly


def option_price(spot, strike, levels):
    up = np.exp(0.2 / np.sqrt(levels))
    chance = (1 - 1 / up) / (up - 1 / up)
    prices = spot * up ** (2.0 * np.arange(levels + 1) - levels)
    values = np.maximum(strike - prices, 0.0)
    for _ in range(levels):
        prices = prices[:-1] * up
        values = np.maximum(chance * values[1:] + (1 - chance) * values[:-1], strike - prices)
    return values[0]


def forward_algorithm(observations, transition, emission):
    belief, log_likelihood = np.ones(len(transition)) / len(transition), 0.0
    for observation in observations:
        belief = (belief @ transition) * emission[observation]
        total = belief.sum()
        belief = belief / total
        log_likelihood += np.log(total)
    return log_likelihood


def nearest_neighbours(points):
    nearest = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        distances = ((points - points[i]) ** 2).sum(axis=1)
        distances[i] = np.inf
        nearest[i] = distances.argmin()
    return nearest


def count_inversions(values):
    count = 0
    for i in range(len(values)):
        for j in range(i):
            if values[j] > values[i]:
                count += 1
    return count


def potentials(positions, charges):
    result = np.zeros(len(positions))
    for i in range(len(positions)):
        for j in range(len(positions)):
            if i != j:
                dx, dy = positions[i, 0] - positions[j, 0], positions[i, 1] - positions[j, 1]
                distance = np.sqrt(dx * dx + dy * dy)
                result[i] += charges[j] * np.exp(-distance) / distance
    return result


def alignment_score(first, second):
    score = np.zeros((len(first) + 1, len(second) + 1))
    for i in range(1, len(first) + 1):
        for j in range(1, len(second) + 1):
            matched = score[i - 1, j - 1] + first[i - 1] * second[j - 1]
            score[i, j] = max(matched, score[i - 1, j] - 0.5, score[i, j - 1] - 0.5)
    return score[-1, -1]


def travel_times(slowness):
    rows, columns = slowness.shape
    times, frontier = np.full((rows, columns), np.inf), [(0.0, 0, 0)]
    while frontier:
        time, row, column = heapq.heappop(frontier)
        if time < times[row, column]:
            times[row, column] = time
            for r, c in ((row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)):
                if 0 <= r < rows and 0 <= c < columns and times[r, c] == np.inf:
                    heapq.heappush(frontier, (time + slowness[r, c], r, c))
    return times


def distinct_sites(steps):
    visits, position = {0: 1}, 0
    for step in steps:
        position += step
        visits[position] = visits.get(position, 0) + 1
    return len(visits)


def ring_of_springs(position, steps):
    velocity = np.zeros_like(position)
    for _ in range(steps):
        ahead, behind = np.roll(position, -1) - position, position - np.roll(position, 1)
        velocity += 0.01 * (ahead - behind) * (1 + 0.25 * (ahead + behind))
        position += 0.01 * velocity
    return position


def mixture_means(samples, means, steps):
    column = samples.reshape(-1, 1)
    for _ in range(steps):
        shares = np.exp(-0.5 * (column - means) ** 2)
        shares /= shares.sum(axis=1).reshape(-1, 1)
        means = (shares * column).sum(axis=0) / shares.sum(axis=0)
    return means


def implicit_steps(coupling, state, steps):
    for _ in range(steps):
        state = np.linalg.solve(np.diag(1 + state**2) + 0.01 * coupling, state + 0.1)
    return state


def _hidden_markov(states):
    transition = np.exp(_normal(0, states, states))
    observations = np.random.default_rng(1).integers(0, 6, 2000)
    return observations, transition / transition.sum(axis=1, keepdims=True), np.exp(_normal(2, 6, states)) / 6


# function: (arguments for a size, the small size, the large size)
PROGRAMS = {
    life: (lambda n: ((_normal(0, n, n) > 0.4).astype(np.int64), np.int64(30)), 20, 700),
    lasso: (lambda n: (_normal(0, 5 * n, n), _normal(1, 5 * n), np.float64(1e-3), np.int64(100)), 6, 300),
    sinkhorn: (lambda n: (np.abs(_normal(0, n, n)), np.int64(100)), 7, 600),
    kepler: (lambda n: (_normal(0, n), np.float64(0.6)), 30, 300_000),
    option_price: (lambda n: (np.float64(100), np.float64(105), np.int64(n)), 40, 4000),
    forward_algorithm: (_hidden_markov, 5, 120),
    nearest_neighbours: (lambda n: (_normal(0, n, 3),), 25, 2000),
    count_inversions: (lambda n: (_normal(0, n),), 40, 1500),
    potentials: (lambda n: (_normal(0, n, 2), _normal(1, n)), 30, 1000),
    alignment_score: (lambda n: (_normal(0, n), _normal(1, n + 3)), 30, 700),
    travel_times: (lambda n: (np.abs(_normal(0, n, n)),), 10, 200),
    distinct_sites: (lambda n: (np.random.default_rng(0).integers(-50, 51, n),), 100, 200_000),
    ring_of_springs: (lambda n: (0.1 * _normal(0, n), np.int64(200)), 32, 20_000),
    mixture_means: (lambda n: (_normal(0, n), np.array([-1.0, 0.1, 2.0]), np.int64(20)), 50, 20_000),
    implicit_steps: (lambda n: (_normal(0, n, n), _normal(1, n), np.int64(50)), 4, 70),
}
