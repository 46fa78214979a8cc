"""The names of cupyx.scipy.sparse, for libraries that import them. gpupool has no sparse matrices.

The classes work with isinstance, and the predicates answer False. Any other call raises UnsupportedError.
"""

from gpupool.scipy.sparse import csgraph as csgraph
from gpupool.scipy.sparse import linalg as linalg
from gpupool.scipy.sparse._absent import absent


class SparseWarning(Warning):
    """The base of the warnings about sparse matrices."""


class SparseEfficiencyWarning(SparseWarning):
    """An operation is slow in a matrix's format."""


def issparse(x: object) -> bool:
    """Return False: no object is a sparse matrix on the device."""
    return False


isspmatrix = isspmatrix_coo = isspmatrix_csc = isspmatrix_csr = isspmatrix_dia = issparse

globals().update(
    absent(
        __name__,
        classes="coo_array coo_matrix csc_array csc_matrix csr_array csr_matrix dia_array dia_matrix sparray spmatrix",
        functions="block_array block_diag bmat diags diags_array eye eye_array find get_index_dtype hstack identity "
        "kron kronsum matrix_transpose permute_dims rand random random_array safely_cast_index_arrays spdiags "
        "swapaxes tril triu vstack",
    )
)
