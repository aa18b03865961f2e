"""torchrun, listening on loopback only. Its store would listen on every interface, but it shares
one that the process already holds on the same port."""

import gc
import importlib
import socket
import sys

from torch.distributed import TCPStore, run

LOOPBACK = "127.0.0.1"

if __name__ == "__main__":
    if "--start-method=fork" in sys.argv:
        # Each rank's optimizer would import it. A collection would copy the pages that they share.
        importlib.import_module("torch._dynamo")
        gc.freeze()

    listener = socket.create_server((LOOPBACK, 0))
    port = listener.getsockname()[1]
    store = TCPStore(
        LOOPBACK, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach()
    )

    run.main([f"--master-addr={LOOPBACK}", f"--master-port={store.port}", *sys.argv[1:]])
