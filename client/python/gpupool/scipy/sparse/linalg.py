"""The names of cupyx.scipy.sparse.linalg. Calling one raises UnsupportedError."""

from gpupool.scipy.sparse._absent import absent

globals().update(
    absent(
        __name__,
        classes="LinearOperator SuperLU",
        functions="aslinearoperator bicgstab cg cgs eigsh factorized gmres lobpcg lsmr lsqr matrix_power minres norm "
        "spilu splu spsolve spsolve_triangular svds",
    )
)
