"""The names of cupyx.scipy.sparse.csgraph. Calling one raises UnsupportedError."""

from gpupool.scipy.sparse._absent import absent

globals().update(absent(__name__, classes="", functions="connected_components"))
