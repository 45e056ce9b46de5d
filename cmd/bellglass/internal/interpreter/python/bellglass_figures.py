"""Shows matplotlib's figures, whichever backend a cell picks, without importing it."""

import importlib.machinery
import os
import sys
from types import ModuleType
from typing import Any, Callable, Optional, Sequence


class Figures:
    """A finder of modules that replaces pyplot's show() as pyplot is imported."""

    def __init__(self, display: Callable[[object], None]) -> None:
        self.display = display
        os.environ.setdefault("MPLBACKEND", "agg")
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Optional[Sequence[str]], target: Optional[ModuleType] = None
    ) -> Optional[importlib.machinery.ModuleSpec]:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target) if name == "matplotlib.pyplot" else None
        if spec is None:
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_adapt(pyplot: Any) -> None:
            load(pyplot)
            # Functions, since pyplot sets attributes on its own.
            pyplot.show = lambda *_, **__: self.show_all()
            pyplot.Figure.show = lambda figure, *_, **__: self.display(figure)

        loader.exec_module = load_and_adapt
        return spec

    def show_all(self) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None:
            return
        try:
            for number in pyplot.get_fignums():
                figure = pyplot.figure(number)
                if len(figure.get_children()) > 1:  # Even an empty one has its background.
                    self.display(figure)
        finally:
            pyplot.close("all")  # One that cannot be drawn would fail every later cell.

    @staticmethod
    def close(figure: object) -> None:
        """Keep a figure from being shown again at the cell's end."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is not None:
            pyplot.close(figure)
