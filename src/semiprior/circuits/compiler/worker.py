"""The child process: it takes jobs on standard input and answers on standard output."""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import threading
from pathlib import Path

from semiprior.circuits.compiler.methods import compile_job

_PR_SET_PDEATHSIG = 1
_STACK_BYTES = 240 * 2**20
_GRACE_SECONDS = 5


def serve(folder: Path) -> None:
    # PySDD prints its complaints to standard output, where they would garble the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = os.fdopen(os.dup(0), "rb")
    while requests.peek(1):
        job, size, seconds = pickle.load(requests)
        # This watchdog needs no GIL, so it ends even an orphan that is deep inside PySDD.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)
        pickle.dump(compile_job(job, size, seconds, folder), answers)
        answers.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # PySDD and our own passes recurse once for each level of a vtree.
    sys.setrecursionlimit(1_000_000)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=serve, args=(Path(sys.argv[1]),)).start()
