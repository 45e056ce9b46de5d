"""The job that takes cells from relays, one at a time, and has a worker run them.

It runs none of their code, so it can always carry output, keep time, and tell of a crash.
"""

import contextlib
import errno
import json
import math
import os
import select
import signal
import socket
import struct
import sys
import time
import traceback
from typing import Dict, List, Optional

import bellglass_worker
from bellglass_caller import Caller

# An interrupt is repeated every second, and a cell that outlasts this many ends its worker.
INTERRUPTS = 5
# What a pipe can hold at most.
PIPE_SIZE = 1 << 20


class Child:
    """A worker, as its keeper sees it."""

    def __init__(self, inherited: List[socket.socket]) -> None:
        (cells, orders), (self.events, events), (stdout, out), (stderr, err) = (os.pipe() for _ in range(4))
        self.streams = {stdout: "stdout", stderr: "stderr"}
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(out, 1)
                os.dup2(err, 2)
                for each in inherited:
                    each.close()
                for descriptor in (orders, self.events, stdout, stderr, out, err):
                    os.close(descriptor)
                bellglass_worker.main(open(cells, "rb"), open(events, "wb"))
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        for descriptor in (cells, events, out, err):
            os.close(descriptor)
        self.orders = orders
        self.readable = [*self.streams, self.events]
        for descriptor in self.readable:
            os.set_blocking(descriptor, False)
        self.unread = b""
        self.count = 0

    def begin(self, caller: Caller) -> None:
        self.count += 1
        cell = {"code": caller.code, "env": caller.env, "count": self.count}
        with contextlib.suppress(BrokenPipeError), open(self.orders, "w", closefd=False) as orders:
            print(json.dumps(cell), file=orders)

    def read(self, descriptor: int) -> bytes:
        try:
            data = os.read(descriptor, PIPE_SIZE)
        except BlockingIOError:
            return b""
        if not data and descriptor in self.readable:
            self.readable.remove(descriptor)
        return data

    def read_events(self) -> List[bytes]:
        *lines, self.unread = (self.unread + self.read(self.events)).split(b"\n")
        return lines

    def death(self) -> str:
        """Say how it has ended, if it has."""
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if pid == 0:
            return ""
        if os.WIFEXITED(status):
            return f"Python exited with status {os.WEXITSTATUS(status)}"
        number = os.WTERMSIG(status)
        if number == signal.SIGKILL:
            return "Python was killed, most likely for want of memory"
        return "Python died of " + next((each.name for each in signal.Signals if each == number), f"signal {number}")

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def close(self) -> None:
        self.signal_group(signal.SIGKILL)
        for descriptor in (self.orders, self.events, *self.streams):
            os.close(descriptor)


class Keeper:
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.waiting: List[Caller] = []
        self.child: Optional[Child] = None
        # The caller whose cell runs, and how often that has been interrupted.
        self.current: Optional[Caller] = None
        self.interrupts = 0
        self.alarm = math.inf
        # A child's death wakes the wait. Unlike an ignored signal, a caught one is not inherited.
        self.woken, self.waker = socket.socketpair()
        self.waker.setblocking(False)
        signal.set_wakeup_fd(self.waker.fileno())
        for number in (signal.SIGCHLD, signal.SIGINT):
            signal.signal(number, lambda *_: None)

    def serve(self) -> None:
        while True:
            self.wait()
            if self.child:
                self.attend(self.child)
            self.dispatch()

    def wait(self) -> None:
        callers = [each for each in (*self.waiting, self.current) if each and not each.has_left]
        by_descriptor: Dict[int, Caller] = {each.peer.fileno(): each for each in callers}
        poll = select.poll()
        for descriptor in (self.listener.fileno(), self.woken.fileno(), *by_descriptor, *(self.child.readable if self.child else ())):
            poll.register(descriptor, select.POLLIN)
        seconds = min([self.alarm, *(each.deadline for each in self.waiting)]) - time.monotonic()
        for descriptor, _ in poll.poll(None if seconds == math.inf else 1000 * min(max(seconds, 0), 3600)):
            if descriptor in by_descriptor:
                by_descriptor[descriptor].receive()
            elif descriptor == self.woken.fileno():
                self.woken.recv(1024)
            elif descriptor == self.listener.fileno():
                self.admit()

    def admit(self) -> None:
        """Serve only our own user, since an engine may run an exec as another."""
        peer, _ = self.listener.accept()
        _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if user == os.getuid():
            self.waiting.append(Caller(peer))
        else:
            peer.close()

    def attend(self, child: Child) -> None:
        # In this order, all that the worker wrote before an event, or its death, is passed on first.
        death, lines = child.death(), child.read_events()
        for descriptor, stream in child.streams.items():
            data = child.read(descriptor)
            if self.current:
                self.current.output(stream, data)
            elif data:  # Between cells it goes to the job's log.
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        for line in lines:
            self.relay(line, child.count)
        if death:
            if self.interrupts > INTERRUPTS:
                death = "Python was killed, since the cell did not stop at an interrupt"
            self.finish(child.count, lost=death)
            child.close()
            self.child = None
        elif self.current and (time.monotonic() >= self.alarm or (self.current.has_left and not self.interrupts)):
            self.interrupt(child)

    def relay(self, line: bytes, count: int) -> None:
        try:
            (kind,) = json.loads(line)
        except ValueError:  # It is empty, or an interrupt has cut it short.
            return
        if kind == "end":
            if self.interrupts <= INTERRUPTS:  # Else it is about to die all the same.
                self.finish(count)
        elif self.current and kind == "error":
            self.current.end_output()
            self.current.send_line(line)
        elif self.current:
            self.current.display(line)

    def interrupt(self, child: Child) -> None:
        self.interrupts += 1
        self.alarm = time.monotonic() + 1
        if self.interrupts > INTERRUPTS:
            os.kill(child.pid, signal.SIGKILL)
        elif self.interrupts > 2:  # os.system() ignores it until its own child has ended.
            child.signal_group(signal.SIGINT)
        else:  # This spares what earlier cells have started.
            os.kill(child.pid, signal.SIGINT)

    def finish(self, count: int, lost: str = "") -> None:
        if self.current:
            self.current.end(count, timed_out=self.interrupts > 0, lost=lost)
        self.current, self.interrupts, self.alarm = None, 0, math.inf

    def dispatch(self) -> None:
        for caller in list(self.waiting):
            if caller.has_left or time.monotonic() >= caller.deadline:
                caller.end(timed_out=True)
            elif caller.code is None or self.current:
                continue
            else:
                self.begin(caller)
            self.waiting.remove(caller)

    def begin(self, caller: Caller) -> None:
        self.child = self.child or Child([self.listener, self.woken, self.waker, *(each.peer for each in self.waiting)])
        self.current, self.alarm = caller, caller.deadline
        self.child.begin(caller)


def main(address: str) -> None:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        listener.bind("\0" + address)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        print("ready", flush=True)  # Another caller has started one just now.
        return
    listener.listen(socket.SOMAXCONN)
    print("ready", flush=True)
    Keeper(listener).serve()
