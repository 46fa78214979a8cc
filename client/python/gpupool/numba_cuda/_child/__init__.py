"""The code of the child processes, in which `numba.cuda` is the real package. A client imports only this file."""

READY = b"gpupool: ready\n"  # the child's last line of text; pickles follow it
