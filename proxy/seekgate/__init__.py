"""The proxy: sockets, settings, metrics and the command line around `seekgate_rewriters`.

`server` accepts a request and picks one of the `models`. The rewriters turn the request into segments, and `engines`
runs each segment. Between a read from the engine and the write to the client there is no task or timer: one callback
parses the text and writes the reply.
"""

import os

# numpy would start a thread for each core when it loads, for linear algebra that is never used here.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
