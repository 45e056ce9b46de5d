"""The process that holds the variables, and runs the cells that its keeper sends."""

import builtins
import contextlib
import faulthandler
import importlib
import json
import os
import signal
import site
import sys
import threading
import traceback
import types
from typing import BinaryIO, Callable, Dict, Iterator, Optional

import bellglass_cell
from bellglass_figures import Figures
from bellglass_forms import clip, forms_of, is_figure


class Worker:
    def __init__(self, events: BinaryIO) -> None:
        self.events = events
        self.sending = threading.Lock()
        self.pid = os.getpid()
        self.interruptible = False
        self.figures = Figures(self.display)
        # As __main__, what a cell defines can be pickled.
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(builtins)["display"] = self.display

    def send(self, kind: str, content: object) -> None:
        if os.getpid() != self.pid:
            return
        flush_output()
        # The first line break parts it from one that an interrupt has cut short.
        line = f"\n{json.dumps({kind: content})}\n".encode()
        with self.sending:
            self.events.write(line)
            self.events.flush()

    def display(self, *values: object) -> None:
        for value in values:
            self.show(value, is_value=False)

    def show(self, value: object, is_value: bool) -> None:
        if is_figure(value):
            self.figures.close(value)
        self.send("display", {"is_value": is_value, "forms": forms_of(value)})

    def interrupt(self, _signal: int, _frame: Optional[types.FrameType]) -> None:
        if self.interruptible:
            raise KeyboardInterrupt

    def run(self, code: str, count: int) -> None:
        def evaluate() -> None:
            find_new_packages()
            value = bellglass_cell.run(code, f"<cell {count}>", vars(self.main))
            if value is not None:
                vars(builtins)["_"] = value
                self.show(value, is_value=True)

        failures = [self.attempt(evaluate), self.attempt(self.figures.show_all)]
        if os.getpid() != self.pid:  # The cell has forked, and this is its child.
            flush_output()
            os._exit(0)
        failure = failures[0] or failures[1]
        if failure:
            self.send("error", failure)

    def attempt(self, step: Callable[[], None]) -> Optional[Dict[str, str]]:
        """Run a step that an interrupt may end, and describe what it raises."""
        signal.signal(signal.SIGINT, self.interrupt)  # An earlier cell may have set its own.
        try:
            try:
                self.interruptible = True
                step()
            finally:
                self.interruptible = False
        except BaseException as error:
            return describe(error)
        return None


def describe(error: BaseException) -> Dict[str, str]:
    report = traceback.TracebackException(type(error), error, error.__traceback__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith("<bellglass_")]
    return {"name": clip(type(error).__name__), "value": clip(str(report)), "traceback": clip("".join(report.format()))}


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):  # A cell may have closed or replaced it.
            stream.flush()  # type: ignore[union-attr]


def find_new_packages() -> None:
    """Python skips the user's packages if their folder is missing at its start, as it is before pip's first run."""
    importlib.invalidate_caches()
    folder = site.USER_SITE
    if site.ENABLE_USER_SITE and folder and folder not in sys.path and os.path.isdir(folder):
        # Before the image's own, as at a start.
        sys.path.insert(next((i for i, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path)), folder)
        site.addsitedir(folder)


@contextlib.contextmanager
def environment(added: Dict[str, str]) -> Iterator[None]:
    encoded = {name.encode(): value.encode() for name, value in added.items()}
    before = {name: os.environb[name] for name in encoded if name in os.environb}
    os.environb.update(encoded)
    yield
    for name in encoded:
        os.environb.pop(name, None)
    os.environb.update(before)


def main(cells: BinaryIO, events: BinaryIO) -> None:
    # UTF-8 whatever the locale, and line by line so that output is seen as it comes.
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        stream = open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
        vars(sys).update({name: stream, f"__{name}__": stream})
    faulthandler.enable()
    sys.argv[:] = [""]
    # Only now, so that no file of the user's has stood in for a module of ours.
    sys.path.insert(0, "")
    worker = Worker(events)
    for line in cells:
        cell = json.loads(line)
        with environment(cell["env"]):
            worker.run(cell["code"], cell["count"])
        worker.send("end", None)
