"""CPU seconds for 32 eigenpairs, against each of scikit-learn's `spectral_embedding` solvers.

    python benchmarks/basis_eigenpairs.py [--sizes 1000 10000 ...] [--graphs NAME ...]

Both sides get the same symmetric graph with no loops, and solve its normalized Laplacian, which is
scikit-learn's default. The error is the largest ‖Lv − λv‖, and a peer counts as equally accurate
up to 10⁻⁶. The directed columns take the graph as it is. Every measurement is a process of its own.
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import numpy as np
from basis_mazes import maze, maze_graph, neighbour_graph
from scipy import sparse
from sklearn.manifold import spectral_embedding

from eigenrl.bases import graph_laplacian, laplacian_eigenpairs

K, ACCURACY = 32, 1e-6
GRAPHS = {
    "rooms": lambda n: maze_graph(maze(round((n / 101) ** 0.5), 10, loops=0.5)),
    "perfect maze": lambda n: maze_graph(maze(round((n / 2) ** 0.5), 1)),
    "neighbours 2-D": lambda n: neighbour_graph(n, 2),
    "neighbours 4-D": lambda n: neighbour_graph(n, 4),
}
PEERS = ("arpack", "amg", "lobpcg")


def solve(solver, graph, symmetric):
    """Return the eigenvectors of the symmetric normalized Laplacian, if that is the job."""
    if solver in PEERS:
        options = {"eigen_solver": solver, "eigen_tol": ACCURACY, "random_state": 0}
        embedding = spectral_embedding(symmetric, n_components=K, drop_first=False, **options)
        return embedding * np.sqrt(symmetric.sum(axis=1))[:, None]
    if solver == "ours":
        return laplacian_eigenpairs(symmetric, K, "average", normalized=True)[1]
    laplacian_eigenpairs(graph, K, "directed", normalized=solver == "directed")
    return None


def measure(solver, graph, symmetric, results):
    warnings.simplefilter("ignore")
    times = []
    while sum(times) < 0.3:
        start = time.process_time()
        vectors = solve(solver, graph, symmetric)
        times.append(time.process_time() - start)
    gigabytes, error = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 0.0
    if vectors is not None:
        vectors /= np.linalg.norm(vectors, axis=0)
        images = graph_laplacian(symmetric, "average", normalized=True) @ vectors
        error = np.linalg.norm(images - vectors * (images * vectors).sum(axis=0), axis=0).max()
    results.put((float(np.mean(times)), error, gigabytes))


def limited(cap, *arguments):
    resource.setrlimit(resource.RLIMIT_CPU, (cap, cap))
    measure(*arguments)


def in_process(solver, graph, symmetric, cap):
    """Return the seconds, error and peak gigabytes, or None after `cap` CPU seconds."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=limited, args=(cap, solver, graph, symmetric, results))
    process.start()
    process.join()
    return None if results.empty() else results.get()


def compare(name, size, peers, patience):
    graph = GRAPHS[name](size)
    symmetric = (graph + graph.T) / 2 - sparse.diags_array(graph.diagonal(), format="csr")
    ours = [in_process(s, graph, symmetric, 3600) for s in ("ours", "directed", "combinatorial")]
    seconds = ours[0][0]
    cells = [name, f"{graph.shape[0]:,}", f"{seconds:.3g} ({ours[0][1]:.0e})"]
    cap = best = int(patience * seconds) + 2
    for peer in peers:
        result = in_process(peer, graph, symmetric, int(min(cap, best + 2)))
        cells.append(
            f"{result[0]:.3g} ({result[1]:.0e})" if result else f"over {int(min(cap, best + 2))}"
        )
        if result and result[1] <= ACCURACY:
            best = min(best, result[0])
    cells.append(f"{'over ' * (best == cap)}{best / seconds:.1f}")
    cells += [f"{ours[1][0] / seconds:.2f}", f"{ours[2][0] / seconds:.2f}"]
    return [*cells, f"{max(result[2] for result in ours):.1f}"]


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
    names = "graph", "nodes", "ours", *args.peers, "speed-up", "directed", "combinatorial", "GB"
    print("| " + " | ".join(names) + " |\n" + "| --- " * len(names) + "|")
    for size in args.sizes:
        for name in args.graphs:
            cells = compare(name, size, args.peers, args.patience)
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
