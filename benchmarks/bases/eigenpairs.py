"""CPU seconds for 32 eigenpairs, against scikit-learn's solvers and against QDLDL with `eigsh`.

    python -m benchmarks.bases.eigenpairs [--sizes 1000 10000 ...] [--graphs NAME ...]

All get the same symmetric graph with no loops, and solve its normalized Laplacian, which is the
default of scikit-learn's `spectral_embedding`. The error is the largest ‖Lv − λv‖, and a peer
counts as equally accurate up to 10⁻⁶. The directed columns take the graph as it is, and give
multiples of our time. Each measurement is a process, which is stopped once it cannot be the best.
"""

import argparse
import multiprocessing
import resource
import signal
import time
import warnings
from typing import NamedTuple

import numpy as np
import qdldl
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.manifold import spectral_embedding

from benchmarks.bases.mazes import GRAPHS, neighbour_graph
from eigenrl.bases import graph_laplacian, laplacian_eigenpairs
from eigenrl.experiments.report import print_table

K = 32
ACCURACY = 1e-6
SHIFT = -1e-8  # The nearer to 0, the fewer steps ARPACK needs.
PEERS = ("qdldl", "arpack", "amg", "lobpcg")


class Measurement(NamedTuple):
    seconds: float
    error: float
    gigabytes: float


def by_qdldl(symmetric):
    laplacian = csgraph.laplacian(symmetric, normed=True)
    shifted = laplacian - SHIFT * sparse.eye_array(symmetric.shape[0])
    factor = qdldl.Solver(sparse.csc_array(shifted))
    inverse = LinearOperator(laplacian.shape, factor.solve, dtype=float)
    return eigsh(laplacian, K, sigma=SHIFT, OPinv=inverse, tol=ACCURACY, rng=0)[1]


def solve(solver, graph, symmetric):
    """Return the eigenvectors of the symmetric normalized Laplacian, if that is the job."""
    if solver == "qdldl":
        return by_qdldl(symmetric)
    if solver in PEERS:
        options = {"eigen_solver": solver, "eigen_tol": ACCURACY, "random_state": 0}
        embedding = spectral_embedding(symmetric, n_components=K, drop_first=False, **options)
        return embedding * np.sqrt(symmetric.sum(axis=1))[:, None]
    if solver == "ours":
        return laplacian_eigenpairs(symmetric, K, "average", normalized=True)[1]
    laplacian_eigenpairs(graph, K, "directed", normalized=solver == "directed")
    return None


def measure(solver, graph, symmetric, cap, results):
    # Only the soft limit has a signal of its own, which tells it from running out of memory.
    resource.setrlimit(resource.RLIMIT_CPU, (cap, cap + 5))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    times = []
    while sum(times) < 0.3:
        start = time.process_time()
        vectors = solve(solver, graph, symmetric)
        times.append(time.process_time() - start)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    error = 0.0
    if vectors is not None:
        vectors /= np.linalg.norm(vectors, axis=0)
        images = graph_laplacian(symmetric, "average", normalized=True) @ vectors
        error = np.linalg.norm(images - vectors * (images * vectors).sum(axis=0), axis=0).max()
    results.put(Measurement(float(np.mean(times)), error, gigabytes))


def in_process(solver, graph, symmetric, cap):
    """Return a `Measurement`, or else whether the process was "stopped" at `cap` or "crashed"."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=measure, args=(solver, graph, symmetric, cap, results))
    process.start()
    process.join()
    if not results.empty():
        return results.get()
    return "stopped" if process.exitcode == -signal.SIGXCPU else "crashed"


def compare(name, size, peers, patience):
    graph = GRAPHS[name](size)
    symmetric = (graph + graph.T) / 2 - sparse.diags_array(graph.diagonal(), format="csr")
    ours = {s: in_process(s, graph, symmetric, 3600) for s in ("ours", "directed", "combinatorial")}
    row = {"graph": name, "nodes": graph.shape[0]}
    if failures := {s: result for s, result in ours.items() if isinstance(result, str)}:
        return row | failures
    seconds = ours["ours"].seconds
    row["ours"] = f"{seconds:.3g} ({ours['ours'].error:.0e})"
    best = bound = np.inf  # The best peer that finished, and the least at which one was stopped.
    for peer in peers:
        cap = int(min(patience * seconds, best)) + 2
        result = in_process(peer, graph, symmetric, cap)
        if result == "stopped":
            row[peer] = f"over {cap}"
            bound = min(bound, cap)
        elif result == "crashed":
            row[peer] = result
        else:
            accurate = result.error <= ACCURACY
            row[peer] = f"{result.seconds:.3g} ({result.error:.0e}){'' if accurate else ' inexact'}"
            best = min(best, result.seconds) if accurate else best
    if min(best, bound) < np.inf:
        row["speed-up"] = f"{'over ' * bool(bound < best)}{min(best, bound) / seconds:.1f}"
    row |= {form: f"{ours[form].seconds / seconds:.2f}" for form in ("directed", "combinatorial")}
    return row | {"GB": f"{max(result.gigabytes for result in ours.values()):.1f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10**3, 10**4, 10**5, 10**6])
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--patience", type=float, default=8, help="stop a peer after this many times our seconds"
    )
    args = parser.parse_args()
    small = neighbour_graph(400, 2)
    for method in ("sparse", "iterative"):  # Loads the compiled code.
        laplacian_eigenpairs(small, 4, method=method)
    for peer in args.peers:
        with warnings.catch_warnings(action="ignore"):
            solve(peer, small, small + small.T)
    cases = [(name, size) for size in args.sizes for name in args.graphs]
    print_table([compare(*case, args.peers, args.patience) for case in cases])


if __name__ == "__main__":
    main()
