"""scipy's LAPACK routines. Import them lazily: loading scipy takes a tenth of a typical script."""

from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dgeqrt, dpotrf, dpstrf, dtrtri, dtrtrs

from tidytree.core.runtime.threads import single_blas_thread

__all__ = ["cho_factor", "cho_solve", "dgeqrt", "dpotrf", "dpstrf", "dtrtri", "dtrtrs"]

# scipy has its own BLAS, which a limit that is already in effect does not cover.
single_blas_thread.include_new_libraries()
