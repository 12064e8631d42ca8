"""The stabilised biconjugate gradient method (van der Vorst, 1992).

An iteration takes two half steps. The first goes along a direction `p`, as far as makes the
residual orthogonal to the *shadow*, which is the first residual. The second goes along the new
residual, as far as makes that smallest. The lengths of both stay on the device, so the host waits
only once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import cupola.numpy as xp
from cupola._profile import iterative
from cupola.linalg._operators import NOT_FINITE, System, as_limit, inner, length
from cupola.numpy._base import ndarray

# Values of `info`, as in SciPy.
_NO_DIRECTION, _NO_STEP = -10, -11
#: It gives up when this many runs in a row have not halved the true residual.
_MOST_IDLE_RUNS = 3


class _Breakdown(Exception):
    """Its argument is the `info`."""


def _iterate(system: System, r: ndarray) -> Iterator[float]:
    """Update the system's `x`, and give the norm of the residual as the iterations update it."""
    shadow = p = r
    dtype, rho = r.dtype, inner(r, r).item()
    while True:
        first = system.precondition(p)
        v = system.a(first)
        slope = inner(shadow, v)
        alpha = (rho / slope).astype(dtype)
        s = r - alpha * v
        second = system.precondition(s)
        t = system.a(second)
        square = inner(t, t)
        omega = xp.where(square == 0, 0, inner(t, s) / square).astype(dtype)
        x, r = system.x + alpha * first + omega * second, s - omega * t
        seen = xp.stack((inner(r, r), inner(shadow, r), slope, omega)).get()
        if not np.isfinite(seen).all():
            raise _Breakdown(_NO_STEP if seen[2] == 0 else NOT_FINITE)
        system.x = x
        r_squared, rho, divisor, step = seen.tolist()
        yield math.sqrt(abs(r_squared))
        if rho == 0 or step == 0:
            raise _Breakdown(_NO_DIRECTION if rho == 0 else _NO_STEP)
        p = r + rho / divisor / step * (p - step * v)


def _solve(system: System, rtol: float, atol: float, limit: int, callback: Any) -> int:
    """The updated residual drifts, so the true one decides whether another run follows."""
    r, _, goal = system.start(rtol, atol)
    iterations, idle_runs, best = 0, 0, math.inf
    while math.isfinite(size := length(r)):
        if size <= goal:
            return 0
        best, idle_runs = (size, 0) if size < best / 2 else (best, idle_runs + 1)
        if iterations == limit or idle_runs == _MOST_IDLE_RUNS:
            return iterations
        for updated in _iterate(system, r):
            iterations += 1
            if callback:
                callback(system.solution)
            if updated <= goal or iterations == limit:
                break
        r = system.residual()
    return NOT_FINITE


@iterative
def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
) -> tuple[Any, int]:
    """Solve A x = b for any square A, by stabilised biconjugate gradients. Return (x, info).

    `info` is 0 once |b - A x| <= max(rtol |b|, atol). It is the count of iterations if `maxiter` of
    them were not enough, or if rounding keeps the residual from falling. It is -10 or -11 if the
    method broke down, and -1 if a number was not finite. The other arguments are as for `cg`.
    """
    system = System(A, b, x0, M)
    try:
        info = _solve(
            system, rtol, atol, as_limit(maxiter, "maxiter", 10 * system.b.size), callback
        )
    except _Breakdown as breakdown:
        info = breakdown.args[0]
    return system.solution, info
