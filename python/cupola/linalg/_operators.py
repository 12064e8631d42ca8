"""What the iterative solvers take: matrices in any of their forms, and a system of equations."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import cupola.numpy as xp
from cupola import _core
from cupola._core import DeviceArray
from cupola.linalg._csr import CSRMatrix, as_csr, in_class_of, is_sparse
from cupola.linalg._formats import inexact
from cupola.numpy._base import ndarray

#: The `info` of a solver that met a number that is not finite.
NOT_FINITE = -1


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which inner products are summed."""
    return np.promote_types(dtype, np.float64)


def inner(x: ndarray, y: ndarray) -> ndarray:
    """Return x^H y, which stays on the device."""
    return (xp.asarray(x, widened(x.dtype)).conj() * y).sum()


def length(x: ndarray) -> float:
    """Fetch the Euclidean norm."""
    return math.sqrt(abs(inner(x, x).item()))


def as_operator(given: Any, name: str) -> Any:
    """Return a CSRMatrix, a device array, or something that is called or has `matvec`."""
    if is_sparse(given):
        return as_csr(given)
    if callable(given) or hasattr(given, "matvec"):
        return given
    if np.isscalar(given) or given is None:
        raise TypeError(f"{name} must be a matrix or a function, not {given!r}")
    return _core.asarray(given)


def as_vector(given: Any, name: str, n: int | None = None) -> ndarray:
    """Return a vector, or a matrix's only column."""
    array = xp.asarray(given)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    wanted = (array.size if n is None else n,)
    if array.shape != wanted:
        raise ValueError(f"{name} has the shape {array.shape}, but must have the shape {wanted}")
    return array


def solver_dtype(*operands: Any) -> np.dtype[Any]:
    """Return the type that holds those of the operands that have one, or else float64."""
    types = [x.dtype for x in operands if getattr(x, "dtype", None) is not None]
    dtype = inexact(np.result_type(*types or [np.float64]))
    if dtype.char not in "fdFD":
        raise TypeError(
            f"the solvers work in float32, float64, complex64 or complex128, not {dtype}"
        )
    return dtype


def as_limit(given: Any, name: str, default: int) -> int:
    """Return a count that must be at least 1, or for None its default."""
    if given is not None and given < 1:
        raise ValueError(f"{name} must be at least 1, not {given}")
    return default if given is None else int(given)


class Operator:
    """A matrix in any form, for vectors like `model`. A function is given arrays of that class."""

    def __init__(self, given: Any, name: str, model: DeviceArray) -> None:
        given, n = as_operator(given, name), model.size
        self.name, self._model = name, model
        self.is_diagonal = isinstance(given, DeviceArray) and given.ndim == 1
        shape = tuple(getattr(given, "shape", (n, n)))
        if self.is_diagonal and shape != (n,):
            raise ValueError(f"{name}'s diagonal has the shape {shape}, but a vector {n} elements")
        if not self.is_diagonal and shape != (n, n):
            raise ValueError(
                f"{name} has the shape {shape}, but must be square, with a row for each of a "
                f"vector's {n} elements"
            )
        self.is_sparse = isinstance(given, CSRMatrix)
        self.given = given.astype(model.dtype) if self.is_sparse else given

    @property
    def native(self) -> Any:
        """What the extension takes for it."""
        if self.is_sparse:
            return self.given._handle
        return self.given if self.is_diagonal else self._store_product

    def _store_product(self, x: DeviceArray, y: DeviceArray) -> None:
        given, x = self.given, in_class_of(self._model, x)
        if isinstance(given, DeviceArray):
            product = (operator.mul if self.is_diagonal else operator.matmul)(given, x)
        else:
            product = given(x) if callable(given) else given.matvec(x)
        if getattr(product, "shape", None) != y.shape:
            found = getattr(product, "shape", product)
            raise ValueError(f"{self.name} must return an array of shape {y.shape}, not {found!r}")
        y[...] = product

    def __call__(self, x: ndarray) -> ndarray:
        """Return the product, in a new array."""
        y = ndarray(x.shape, self._model.dtype)
        if self.is_sparse:
            _core.csr_multiply(self.given._handle, x, False, y)
        else:
            self._store_product(x, y)
        return y


def as_preconditioner(given: Any, name: str, a: Operator, model: DeviceArray) -> Operator | None:
    """Return an approximate inverse of `a`, which may be asked for by its name."""
    if isinstance(given, str):
        if given != "jacobi":
            raise ValueError(f'{name} is {given!r}, but the only name is "jacobi"')
        if not a.is_sparse:
            raise ValueError(
                f'"jacobi" needs a sparse A. For another, pass {name}=1 / its diagonal'
            )
        given = _core.csr_jacobi(a.given._handle)
    return None if given is None else Operator(given, name, model)


class System:
    """A x = b and its preconditioner, in one dtype. `x` is a new array, that starts as x0."""

    def __init__(self, a: Any, b: Any, x0: Any, m: Any) -> None:
        a, given = as_operator(a, "A"), as_vector(b, "b")
        self.b = xp.asarray(given, solver_dtype(a, given))
        self.model = in_class_of(b, self.b)
        self.a = Operator(a, "A", self.model)
        self.m = as_preconditioner(m, "M", self.a, self.model)
        self.x, self.starts_at_zero = xp.zeros(given.size, self.b.dtype), x0 is None
        if isinstance(x0, str) and x0 == "Mb":
            x0 = self.precondition(self.b)
        if x0 is not None:
            self.x[...] = as_vector(x0, "x0", given.size)

    @property
    def solution(self) -> Any:
        """`x`, in the class of b."""
        return in_class_of(self.model, self.x)

    def start(self, rtol: float, atol: float) -> tuple[ndarray, float, float]:
        """Return the first residual, the norm of b, and the norm that the residual must reach."""
        if not (rtol >= 0 and atol >= 0):
            raise ValueError(f"rtol is {rtol} and atol is {atol}, but each must be 0 or more")
        size = length(self.b)
        if size == 0:  # no relative tolerance would let another start come near enough
            self.x[...] = 0
        residual = self.b if self.starts_at_zero or size == 0 else self.residual()
        return residual, size, max(rtol * size, atol)

    def residual(self) -> ndarray:
        """Return b - A x."""
        return self.b - self.a(self.x)

    def precondition(self, x: ndarray) -> ndarray:
        """Return M x."""
        return self.m(x) if self.m else x
