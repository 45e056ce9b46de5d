"""Loads the interpreter's modules from the environment, so that it needs no file."""

import json
import os
import sys
import types


def main() -> None:
    if sys.version_info[:2] < (3, 6):
        sys.exit("it needs Python 3.6 or later, and python3 is " + sys.version.split()[0])
    for name, source in json.loads(os.environ.pop("BELLGLASS_MODULES")):
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, "<" + name + ">", "exec"), vars(module))
    sys.modules["bellglass_keeper"].main(sys.argv[2])


main()
