"""The language of terms and filters, parsed and checked. Nothing in it is ever run as Python."""

import ast
import re
from dataclasses import dataclass, field

from shapdist.config.wording import nearest, quoted, suggestion
from shapdist.data.read.reader import Reader
from shapdist.errors import InputError

MAX_LENGTH = 20_000
MAX_DEPTH = 200

FUNCTIONS = (
    *("C", "bs", "cr", "poly", "te", "cut", "lump", "credibility"),
    *("clip", "log", "log1p", "exp", "sqrt", "abs"),
)

_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)
    |`(?P<quoted>[^`]+)`
    |(?P<date>\d{4}-\d\d-\d\d(?![\d.]))
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
    |(?P<name>[^\W\d][\w.\u0300-\u036f]*)(?P<call>\s*\()?
    |(?P<character>[\s^\#])""",
    re.VERBOSE,
)
_WORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "true": "True", "false": "False"}
_ALLOWED = (
    *(ast.Constant, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Call, ast.keyword),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv),
    *(ast.UnaryOp, ast.USub, ast.UAdd, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)
_HINTS = {
    r"\{date(?!\w)": "The run's day is filled in only under data, filter, holdout.column and output.",
    r"\{\w+\}": "A name in braces is filled in only by a config's grid.",
    r"\w\W*~": "In place of a formula, give response and predictors, or analyze a statsmodels fit.",
    r"(?i)\bis\b|isna|isnull|notna": "To keep the rows that have a value, write x == x.",
    r"[&|]|!(?!=)": "Write and, or, not in words.",
    r"\w\s*:\s*\w": "An interaction goes under interactions, as a list of players.",
    r"^[^(]*[^=<>!]=[^=]": "Write == to compare.",
}


@dataclass(frozen=True)
class Expression:
    """A term or a condition, under the config's ``key``.

    ``tree`` is None for a plain column. In a tree, a column's name is its position in the header.
    ``margin`` counts from 1 where this is one of the splines that a tensor spline multiplies.
    """

    key: str
    text: str
    columns: tuple[int, ...]
    tree: ast.expr | None = field(default=None, compare=False)
    margin: int = 0

    def refusal(self, cause: str) -> InputError:
        """An error that names the key and the term. ``cause`` is the rest of its sentence."""
        return InputError(f"{self.key}: {quoted(self.text, 200)} {cause}")


def written(name: str) -> str:
    """A column's name as it stands inside a term."""
    is_word = re.fullmatch(r"[^\W\d][\w.]*", name) and name.lower() not in _WORDS
    return name if is_word else f"`{name}`"


def names_in(text: str) -> set[str]:
    """The case-folded words in the text that may be names of columns."""
    tokens = _TOKEN.finditer(text[:MAX_LENGTH])
    words = {token["quoted"] or token["name"] for token in tokens if not token["call"]}
    return {word.casefold() for word in words | {text} if word}


def parse(key: str, text: str, reader: Reader) -> Expression:
    """Parse the text under the config's ``key``: a column's name, whatever it holds, or an expression."""
    try:
        if (position := reader.find(text)) is not None:
            return Expression(key, text, (position,))
        tree, columns = _tree(text, reader)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    return Expression(key, text, columns, None if isinstance(tree, ast.Name) else tree)


def _tree(text: str, reader: Reader) -> tuple[ast.expr, tuple[int, ...]]:
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"{quoted(text)} is over {MAX_LENGTH:,} characters long. Compute it as a column of the data."
        )
    names: list[str] = []

    def python_token(token: re.Match) -> str:
        if token["text"] or token["date"]:
            return repr(token["date"] or token["text"][1:-1])
        if token["number"]:
            return repr(min(float(token["number"]), 1e308)) + " "
        if token["character"]:
            return {"^": "**", "#": "?"}.get(token["character"], " ")
        if token["name"] and token["name"].lower() in _WORDS:
            return f"{_WORDS[token['name'].lower()]} {token['call'] or ''}"
        # Python never sees a name, so that a column may be called class or Infant.Mortality.
        names.append(token["quoted"] or token["name"])
        return f"_{len(names) - 1} {token['call'] or ''}"

    too_deep = InputError(
        f"{quoted(text)} is nested over {MAX_DEPTH} deep. Compute it as a column of the data."
    )
    try:
        tree = ast.parse(_TOKEN.sub(python_token, text).strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        raise too_deep if "too many nested" in str(error) else _not_understood(text, reader) from None

    columns: dict[int, None] = {}
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise too_deep
        if not isinstance(node, _ALLOWED) or (isinstance(node, ast.Constant) and node.value is Ellipsis):
            raise _not_understood(text, reader)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            if not isinstance(node.func, ast.Name) or any(keyword.arg is None for keyword in node.keywords):
                raise _not_understood(text, reader)
            node.func.id = _function(names[int(node.func.id[1:])], text, reader)
            children.remove(node.func)
        elif isinstance(node, ast.keyword):
            node.arg = names[int(str(node.arg)[1:])]
        elif isinstance(node, ast.Name):
            position = _column(names[int(node.id[1:])], text, reader)
            node.id = str(position)
            columns[position] = None
        pending += [(child, depth + 1) for child in reversed(children)]
    if not columns:
        raise reader.unknown(text)
    return tree, tuple(columns)


def _misspelt_header(text: str, reader: Reader) -> bool:
    """Whether the whole text is close to a header that has punctuation in it."""
    match = nearest(text, reader.names)
    return match is not None and not match.replace(".", "_").isidentifier() and match not in text


def _function(name: str, text: str, reader: Reader) -> str:
    if name in FUNCTIONS:
        return name
    if _misspelt_header(text, reader):
        raise reader.unknown(text)
    raise InputError(
        f"{quoted(text, 200)} calls {quoted(name)}, which is no function. {suggestion(name, FUNCTIONS)}"
    )


def _column(name: str, text: str, reader: Reader) -> int:
    if (position := reader.find(name)) is not None:
        return position
    if name == text or _misspelt_header(text, reader):
        raise reader.unknown(text)
    is_compared = re.search(rf"(==|!=|\bin\b.*)\s*{re.escape(name)}", text)
    hint = " Text goes in quotes." if is_compared else ""
    raise InputError(f"in {quoted(text, 200)}, {reader.unknown(name)}{hint}")


def _not_understood(text: str, reader: Reader) -> InputError:
    if _misspelt_header(text, reader) or (re.fullmatch(r"[\w ]+", text) and " is " not in text.lower()):
        return reader.unknown(text)
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, text[:500])]
    rule = (
        "A term holds columns (in backticks if a name has spaces or punctuation), numbers, quoted text, "
        f"arithmetic, comparisons, and, or, not, in, and the functions {', '.join(FUNCTIONS)}."
    )
    return InputError(f"{quoted(text, 200)} is neither a column nor a term. {hints[0] if hints else rule}")
