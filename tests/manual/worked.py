"""Works through a page of the manual as its reader would, and writes down what really comes out.

These parts of a page are run or filled in, from top to bottom:

- A `python` block is run, and so is each `shapdist` or `python` command of an `sh` block. A command must
  succeed, unless its line ends in a comment such as `# exit status 3`.
- A `text` block holds what the block before it printed. If it ends in a line "…", it holds only the
  first paragraphs of that.
- A picture under `pictures/` is the figure that the block before it left open.
- A `yaml` block that follows `<!-- file PATH -->` holds that file.
- A number in a sentence is followed by its formula, as an f-string's field: `21.8%<!--{total:.1%}-->`.
- `<!-- python CODE -->` is run but not shown. It names what the formulas need, and asserts what the
  sentences claim.
"""

import io
import re
import runpy
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from matplotlib import pyplot

from shapdist.cli import main

ROOT = Path(__file__).parents[2]
WORKED = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/studies").glob("*.md"))]
# Reference pages whose examples show their output. Their sentences also quote limits, which have no formula.
ILLUSTRATED = [
    ROOT / f"docs/{name}.md"
    for name in ("results", "decisions", "drivers", "surveys", "survival", "sensitivity")
]

_PART = re.compile(
    r"^(?:<!-- file (?P<file>\S+) -->\n)?```(?P<language>[^\n]*)\n(?P<block>.*?)^```"
    r"|^<!-- python\s(?P<hidden>.*?)-->"
    r"|(?P<number>[−+]?\d[\d,.]*%?)<!--(?P<formula>\{.*?\})-->"
    r"|!\[[^\]]*\]\((?P<picture>[./\w]*pictures/[\w-]+\.png)\)",
    re.M | re.S,
)
_DECIMAL = re.compile(r"([-−]?\d+\.\d+)")
_CUT = "…\n"


class Reader:
    """One reading of a page, in the current folder. `figures` gathers the figure for each picture's path."""

    def __init__(self, page):
        self.page, self.figures = page, {}
        self._names, self._printed = {"__name__": "example"}, ""

    def read(self, text):
        """The text as it should be."""
        return _PART.sub(self._filled, text)

    def _filled(self, part):
        if part["file"]:
            return _replaced(part, "block", (ROOT / part["file"]).read_text(encoding="utf-8"))
        if part["language"] == "text":
            return _replaced(part, "block", self._output(part["block"]))
        if part["formula"]:
            number = eval(self._compiled(part, "formula", "f'''{}'''", "eval"), self._names)
            return _replaced(part, "number", number.replace("-", "−"))
        if part["picture"]:
            (number,) = pyplot.get_fignums()
            self.figures[(self.page.parent / part["picture"]).resolve()] = pyplot.figure(number)
            pyplot.close(number)
        elif part["hidden"]:
            exec(self._compiled(part, "hidden"), self._names)
        elif part["language"] in ("python", "sh"):
            with redirect_stdout(io.StringIO()) as printed:
                if part["language"] == "python":
                    exec(self._compiled(part, "block"), self._names)
                else:
                    _run_commands(part["block"])
            self._printed = printed.getvalue()
        return part[0]

    def _compiled(self, part, group, form="{}", mode="exec"):
        """The code keeps its line numbers, so that a traceback points into the page."""
        above = "\n" * part.string.count("\n", 0, part.start(group))
        return compile(above + form.format(part[group]), str(self.page), mode)

    def _output(self, shown):
        lines = self._printed.replace(f"{Path.cwd()}/", "").splitlines()
        text = "\n".join(line.rstrip() for line in lines).strip("\n")
        if shown.endswith(_CUT):
            return "\n\n".join(text.split("\n\n")[: shown.count("\n\n") + 1]) + f"\n{_CUT}"
        return text + "\n"


def _replaced(part, group, text):
    return part.string[part.start() : part.start(group)] + text + part.string[part.end(group) : part.end()]


def _run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        command = line.rpartition("&& ")[2].removeprefix("uv run ")
        program, *words = shlex.split(command, comments=True) or [""]
        if program == "python":
            runpy.run_path(*words, run_name="__main__")
        elif program == "shapdist":
            expected = re.search(r"# exit status (\d+)", line)
            assert main(words) == (int(expected[1]) if expected else 0), line


def numbers_without_a_formula(text):
    """The decimals and percentages in a page's sentences that nothing keeps true. 95% is the level."""
    sentences = re.sub(r"`[^`]*`|\]\([^)]*\)", "", _PART.sub("", text))
    return [number for number in re.findall(r"\d[\d,]*(?:\.\d+%?|%)", sentences) if number != "95%"]


def agree(shown, real):
    """Whether two texts are the same but for spacing, and for a last decimal that is one off.

    Another processor rounds differently, which now and then carries into the last digit that is printed.
    """
    old, new = (_DECIMAL.split(text) for text in (shown, real))
    if [words.split() for words in old[::2]] != [words.split() for words in new[::2]]:
        return False
    return all(
        abs(float(a.replace("−", "-")) - float(b.replace("−", "-"))) < 1.5 * 10 ** -len(b.partition(".")[2])
        for a, b in zip(old[1::2], new[1::2], strict=True)
    )
