"""Maps a solver, whose number of steps depends on each element, over a Dask array on a local cluster.

Each worker traces and compiles the solver once, however many blocks it gets.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client

import autograph as ag

TOLERANCE = 1e-12


def eccentric_anomaly(mean_anomaly, eccentricity):
    """Solves Kepler's equation by Newton's method."""
    angle = np.pi
    while True:
        step = (angle - eccentricity * np.sin(angle) - mean_anomaly) / (1 - eccentricity * np.cos(angle))
        angle -= step
        if abs(step) < TOLERANCE:
            return angle


@ag.function
def solve_block(mean_anomalies, eccentricity):
    angles = np.empty_like(mean_anomalies)
    for i in range(len(angles)):
        angles[i] = eccentric_anomaly(mean_anomalies[i], eccentricity)
    return angles


def main():
    eccentricity = 0.9
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        mean_anomalies = da.linspace(0, 2 * np.pi, 1_000_000, chunks=50_000)
        angles = mean_anomalies.map_blocks(solve_block, eccentricity, meta=np.empty(0))
        residual = abs(angles - eccentricity * np.sin(angles) - mean_anomalies).max().compute()
    print(f"solved {angles.size} orbits in {angles.npartitions} blocks; largest residual {residual:.1e}")


if __name__ == "__main__":
    main()
