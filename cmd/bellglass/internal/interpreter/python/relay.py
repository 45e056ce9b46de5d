"""Hands the cell in its arguments to the keeper, and prints what comes back.

It starts for every cell, so it imports only what is built in.
"""

import _socket
import os
import sys

# No keeper listens. run.go knows this status.
ABSENT = 75


def main() -> None:
    keeper = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        keeper.connect("\0" + os.environ["BELLGLASS_SOCKET"])
    except ConnectionRefusedError:
        sys.exit(ABSENT)
    code = b"".join(map(os.fsencode, sys.argv[1:]))
    try:
        keeper.sendall(os.environb[b"BELLGLASS_CELL"] + b"\n" + code + b"\0")
        for piece in iter(lambda: keeper.recv(1 << 16), b""):
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
    except ConnectionError:
        pass  # The answer then lacks its end, which says that the keeper has died.


main()
