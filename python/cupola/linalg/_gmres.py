"""The generalised minimal residual method, with restarts (Saad and Schultz, 1986).

A *cycle* builds a basis Q of the Krylov space of the residual, whose length is beta. A step Q y
leaves a residual of length |beta e1 - H y|, so the best step is a small problem of least squares,
which the host solves. As in SciPy, a preconditioner is applied to both sides of the equations.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola._profile import iterative
from cupola.linalg._krylov import Basis, Matrix
from cupola.linalg._operators import NOT_FINITE, System, as_limit, length

_USUAL_RESTART = 20


def _next_look(basis: Basis) -> int:
    """Return at how many vectors the host next waits. Steps past the goal are wasted."""
    if basis.has_cheap_steps:
        return basis.size + max(basis.size, _USUAL_RESTART)
    return basis.size + 1 + basis.size // _USUAL_RESTART


def _cycle(basis: Basis, most_steps: int, share: float) -> tuple[Matrix, Matrix] | None:
    """Take steps until only `share` of the residual is left, for a residual of length 1.

    Return y and what each step left, or None if a number was not finite.
    """
    while True:
        h = basis.grow(min(_next_look(basis), most_steps + 1))
        if not np.isfinite(h).all():
            return None
        q, r = np.linalg.qr(h, "complete")
        left = np.sqrt(np.cumsum(abs(q[0, :0:-1]) ** 2)[::-1])
        if left[-1] <= share or basis.size > most_steps or h[-1, -1] == 0:
            break
    steps = min(int(np.count_nonzero(left > share)) + 1, len(left))
    pivots = abs(r.diagonal()[:steps])
    if pivots.min() > np.finfo(float).eps * pivots.max():
        return np.linalg.solve(r[:steps, :steps], q[0, :steps].conj()), left[:steps]
    first = np.eye(len(h))[0]
    y = np.linalg.lstsq(h[:, :steps], first, None)[0]
    return y, np.maximum(left[:steps], np.linalg.norm(h[:, :steps] @ y - first))


def _solve(
    system: System, rtol: float, atol: float, restart: int, limit: int, callback: Any, kind: str
) -> int:
    r, b_size, goal = system.start(rtol, atol)
    eps, basis, count, margin = float(np.finfo(r.dtype).eps), None, 0, 1.0
    while math.isfinite(size := length(r)):
        if size <= goal:
            return 0
        if count == limit:
            return limit
        basis = basis or Basis(system.a, system.m, None, system.model, restart + 1, eps**-0.25)
        beta, share = basis.start(system.precondition(r)), margin * goal / size
        found = _cycle(basis, min(restart, limit - count) if kind == "legacy" else restart, share)
        if found is None:
            break
        y, left = found
        system.x += basis.combine(beta * y[:, None])[0]
        count += len(left) if kind == "legacy" else 1
        if callback:
            for news in [system.solution] if kind == "x" else (beta / b_size * left).tolist():
                callback(news)
        if left[-1] >= 1 - np.finfo(float).eps:  # every later cycle would be the same
            count = limit
        # If this cycle met its goal, another is needed only because M or rounding misled it.
        margin = max(margin / 4, eps) if left[-1] <= share else min(1.5 * margin, 1)
        r = system.residual()
    return NOT_FINITE


@iterative
def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[Any, int]:
    """Solve A x = b for any square A, by restarted GMRES. Return (x, info).

    A cycle takes `restart` steps, by default 20, and `maxiter` counts cycles. `info` is 0 once
    |b - A x| <= max(rtol |b|, atol); `maxiter` if that was not reached; and -1 if a number was not
    finite. `A` and `M` are as for `cg`.

    With `callback_type="x"`, `callback` gets x after each cycle. With "pr_norm" it gets
    |M (b - A x)| / |b| for each step. So it does with "legacy", which is the default as in SciPy,
    but `maxiter` then counts steps.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(
            f"callback_type is {callback_type!r}, but must be 'x', 'pr_norm' or 'legacy'"
        )
    system = System(A, b, x0, M)
    n, kind = system.b.size, (callback_type or "legacy") if callback else "x"
    steps, limit = (
        min(as_limit(restart, "restart", _USUAL_RESTART), n),
        as_limit(maxiter, "maxiter", 10 * n),
    )
    info = _solve(system, rtol, atol, steps, limit, callback, kind)
    return system.solution, info
