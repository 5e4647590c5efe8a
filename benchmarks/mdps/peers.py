"""Storm, QuantEcon and mdpsolver on a TabularMDP. Building a peer's model is never timed.

Each solver is a function that prepares one run, and returns the call to time and a function that
reads the values from its result.
"""

import itertools
import multiprocessing
import signal
import time

import mdpsolver
import numpy as np
import stormpy
from quantecon.markov import DiscreteDP
from scipy import sparse
from stormpy import datastructures, models, transformations

from eigenrl import TabularMDP


def with_sink(mdp):
    """The peers know no termination, so it becomes one more state, where it is needed."""
    if not mdp.terminations.any():
        return mdp
    ends = sparse.csr_array(mdp.terminations.reshape(-1, 1))
    matrix = sparse.block_array([[mdp.transitions, ends], [None, np.ones((mdp.n_actions, 1))]])
    return TabularMDP.from_arrays(matrix, np.vstack([mdp.rewards, np.zeros(mdp.n_actions)]))


def best_time(prepare, seconds=0.15):
    """Return the least CPU time of up to 50 runs, or of one slow one, and what it gave."""
    times = []
    while sum(times) < seconds and len(times) < 50:
        call, read = prepare()
        started = time.thread_time()
        result = call()
        times.append(time.thread_time() - started)
    return min(times), read(result)


def timed(call):
    """Do the same for a call that needs no preparing."""
    return best_time(lambda: (call, lambda result: result))


def capped_time(prepare, cap):
    """Do the same in a child process that ends when a run passes `cap`; then return None."""

    def limited():
        signal.setitimer(signal.ITIMER_PROF, 0)
        call, read = prepare()
        signal.setitimer(signal.ITIMER_PROF, cap + 0.02)
        return call, lambda result: (signal.setitimer(signal.ITIMER_PROF, 0), read(result))[1]

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(best_time(limited)))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGPROF:
            raise RuntimeError(f"the peer failed with exit code {child.exitcode}") from None
        return None
    finally:
        child.join()


def quantecon_solvers(mdp, gamma, tolerance):
    pairs = np.indices(mdp.rewards.shape).reshape(2, -1)
    model = DiscreteDP(mdp.rewards.flatten(), mdp.transitions.copy(), gamma, *pairs)

    def solver(method, **options):
        # Its values are within half of epsilon.
        options = {"epsilon": 2 * tolerance, "max_iter": 10**7, **options}
        return lambda: (lambda: model.solve(method, **options), lambda result: result.v)

    return {
        "QuantEcon MPI": solver("mpi"),
        "QuantEcon MPI k=100": solver("mpi", k=100),
        "QuantEcon PI": solver("pi", max_iter=250),  # Ties can make it cycle.
    }


def mdpsolver_solvers(mdp, gamma, tolerance):
    def nested(entries):
        entries, starts, width = entries.tolist(), mdp.transitions.indptr.tolist(), mdp.n_actions
        rows = [entries[begin:end] for begin, end in itertools.pairwise(starts)]
        return [rows[first : first + width] for first in range(0, len(rows), width)]

    def build():
        model = mdpsolver.model()
        model.mdp(gamma, mdp.rewards.tolist(), tranMatProbs=chances, tranMatColumns=successors)
        return model

    chances, successors = nested(mdp.transitions.data), nested(mdp.transitions.indices)
    # A model that has been solved would start from its answer, so each serves one run.
    first = build()

    def solver(algorithm, update):
        def prepare(unused=[first]):  # noqa: B006
            model = unused.pop() if unused else build()
            options = {"update": update, "parallel": False, "makeFinalCheck": False}
            return (
                lambda: model.solve(algorithm, tolerance, **options),
                lambda _: np.array(model.getValueVector()),
            )

        return prepare

    return {
        "mdpsolver MPI": solver("mpi", "standard"),
        "mdpsolver MPI-GS": solver("mpi", "gs"),
    }


def storm_model(mdp):
    n, n_actions = mdp.rewards.shape
    entries = mdp.transitions.tocoo()
    builder = datastructures.SparseMatrixBuilder[float](
        force_dimensions=False, has_custom_row_grouping=True
    )
    groups = list(range(0, n * n_actions, n_actions))
    builder.add_next_values(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups
    )
    labels = models.StateLabeling(n)
    labels.add_label("init")
    labels.set_states("init", datastructures.BitVector(n, True))
    rewards = models.SparseRewardModel[float](None, mdp.rewards.ravel().tolist())
    parts = models.SparseModelComponents[float](builder.build(), labels, {"reward": rewards})
    return models.SparseMdp[float](parts)


def storm_solvers(model, gamma, tolerance):
    (query,) = stormpy.parse_properties(f"Rmax=? [ Cdiscount={gamma} ]")
    settings = stormpy.Environment()
    settings.solver().min_max().precision = stormpy.Rational(tolerance)
    settings.solver().min_max().relative_termination_criterion = False

    def call():
        return stormpy.model_checking(model, query, environment=settings)

    return {"Storm": lambda: (call, lambda result: np.array(result.get_value_vector()))}


def storm_bisimulation(model):
    queries = stormpy.parse_properties("Rmax=? [ C ]")
    return lambda: (
        lambda: transformations.perform_bisimulation(model, queries),
        lambda quotient: quotient.nr_states,
    )
