"""The proxy: sockets, settings, metrics and the command line around `seekgate_rewriters`.

`server` accepts a request and picks a `model`. The rewriters turn it into legs, `engines` runs each leg, and the events
go back through an outlet. Between a read from the engine and the write to the client there is no task or timer: one
callback parses the text and writes the reply.
"""

import os

# Read when the libraries load. Their own thread pools would spin beside the event loop, and each holds memory.
os.environ.setdefault("FASTOKENS_BPE_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
