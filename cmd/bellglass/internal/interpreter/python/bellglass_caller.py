"""One relay's connection: the cell that it brings, and the bounds on what it gets back."""

import codecs
import contextlib
import json
import math
import socket
import time
from typing import Dict, List, Optional, Tuple

# The bytes of displays that one cell may send. events.go holds the sandbox to it.
MAX_DISPLAYED = 16 << 20


class Caller:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.received = b""
        self.has_left = False
        # These come with the request.
        self.code: Optional[str] = None
        self.env: Dict[str, str] = {}
        self.deadline = math.inf
        self.head_room = self.tail_room = 0

        self.decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}
        self.tail: List[Tuple[str, bytes]] = []
        self.tail_size = self.bytes_left_out = 0
        self.display_room = MAX_DISPLAYED
        self.displays_left_out = 0

    def receive(self) -> None:
        """Read more of the request: a line of JSON, the code, and a NUL."""
        try:
            piece = self.peer.recv(1 << 16)
        except OSError:
            piece = b""
        self.received += piece
        self.has_left = self.has_left or not piece
        if piece.endswith(b"\0"):
            header, code = self.received[:-1].split(b"\n", 1)
            request = json.loads(header)
            self.code, self.env = code.decode(), request["env"]
            self.deadline = time.monotonic() + (request["timeout"] or math.inf)
            self.head_room = self.tail_room = request["max_output"] // 2

    def send(self, kind: str, content: object) -> None:
        self.send_line(json.dumps({kind: content}).encode())

    def send_line(self, line: bytes) -> None:
        with contextlib.suppress(OSError):  # If it has left, receive() will tell.
            self.peer.sendall(line + b"\n")

    def send_text(self, stream: str, data: bytes, is_last: bool = False) -> None:
        text = self.decoders[stream].decode(data, is_last)
        if text:
            self.send(stream, text)

    def output(self, stream: str, data: bytes) -> None:
        """Pass on the start of the output at once, and keep its end for later."""
        head, rest = data[: self.head_room], data[self.head_room :]
        self.head_room -= len(head)
        self.send_text(stream, head)
        if not rest:
            return
        self.tail.append((stream, rest))
        self.tail_size += len(rest)
        while self.tail_size > self.tail_room:
            oldest_stream, oldest = self.tail.pop(0)
            dropped = min(len(oldest), self.tail_size - self.tail_room)
            self.tail_size -= dropped
            self.bytes_left_out += dropped
            if dropped < len(oldest):
                self.tail.insert(0, (oldest_stream, oldest[dropped:]))

    def display(self, line: bytes) -> None:
        if len(line) > self.display_room:
            self.displays_left_out += 1
        else:
            self.display_room -= len(line)
            self.send_line(line)

    def end_output(self) -> None:
        if self.bytes_left_out:
            for decoder in self.decoders.values():
                decoder.reset()
            self.send(self.tail[0][0], f"\n[bellglass: {self.bytes_left_out} bytes left out]\n")
        for stream, data in self.tail:
            self.send_text(stream, data)
        for stream in self.decoders:
            self.send_text(stream, b"", is_last=True)
        if self.displays_left_out:
            self.send("stderr", f"[bellglass: {self.displays_left_out} displays left out]\n")
        self.tail, self.tail_size, self.bytes_left_out, self.displays_left_out = [], 0, 0, 0

    def end(self, count: int = 0, timed_out: bool = False, lost: str = "") -> None:
        self.end_output()
        self.send("end", {"count": count, "timed_out": timed_out, "lost": lost})
        self.peer.close()
