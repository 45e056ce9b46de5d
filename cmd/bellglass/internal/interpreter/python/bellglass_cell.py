"""Compiles and runs the code of one cell, as a notebook would."""

import ast
import functools
import io
import linecache
import re
import shlex
import sys
import tokenize
from typing import Any, Dict, Optional

# Before Python 3.8, await needs a function around it.
TOP_LEVEL_AWAIT: int = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
CO_COROUTINE = 0x80


def run(code: str, name: str, variables: Dict[str, object]) -> object:
    """Return the value of the last expression, unless a semicolon follows it."""
    code = re.sub("\r\n?", "\n", code.lstrip("\ufeff"))
    # For tracebacks, and for inspect.getsource().
    linecache.cache[name] = (len(code), None, [line + "\n" for line in code.split("\n")], name)
    tree = parse(code, name)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or ends_in_semicolon(code):
        evaluate(compile(tree, name, "exec", TOP_LEVEL_AWAIT), variables)
        return None
    tree.body.pop()
    # Both are compiled first, so that a cell with a syntax error runs no part of itself.
    statements = compile(tree, name, "exec", TOP_LEVEL_AWAIT)
    expression = compile(ast.Expression(last.value), name, "eval", TOP_LEVEL_AWAIT)
    evaluate(statements, variables)
    return evaluate(expression, variables)


def parse(code: str, name: str) -> ast.Module:
    """Rewrite a notebook's escapes only where Python rejects them, so that no string changes."""
    lines = code.split("\n")
    while True:
        try:
            tree: Any = compile("\n".join(lines), name, "exec", ast.PyCF_ONLY_AST)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            rewritten = rewrite(lines[index])
            if rewritten is None:
                raise
            lines[index] = rewritten
        else:
            return ast.fix_missing_locations(tree)  # type: ignore[no-any-return]


def rewrite(line: str) -> Optional[str]:
    escape = re.match(r"(\s*)(!|%pip\b|%matplotlib\b)(.*)", line)
    if escape is None:
        return None
    indent, kind, command = escape.groups()
    if kind == "%matplotlib":
        return indent + "pass"
    if kind == "%pip":
        command = shlex.quote(sys.executable) + " -m pip" + command
    return f"{indent}_exit_code = __import__('subprocess').call({command!r}, shell=True)"


def ends_in_semicolon(code: str) -> bool:
    if ";" not in code:
        return False
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError):  # It holds an escape.
        return False
    return [token.string for token in tokens if token.string.strip() and token.type != tokenize.COMMENT][-1:] == [";"]


def evaluate(compiled: Any, variables: Dict[str, object]) -> object:
    value = eval(compiled, variables)
    if not compiled.co_flags & CO_COROUTINE:
        return value
    task = event_loop().create_task(value)
    try:
        return event_loop().run_until_complete(task)
    finally:
        task.cancel()  # After an interrupt, it would go on in the next cell that awaits.


@functools.lru_cache(maxsize=None)
def event_loop() -> Any:
    """Return one loop for all cells, since what they keep may be bound to it."""
    import asyncio  # It takes longer than all of our other imports together.

    return asyncio.new_event_loop()
