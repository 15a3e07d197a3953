"""Builds the manual as a site. From the project's folder: sphinx-build -W -c docs . site

The pages are the repository's own Markdown files, so each link that works on GitHub works here too.
"""

import re
import shutil
from pathlib import Path

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util import logging

import shapdist

project = "shapdist"
release = shapdist.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/**"]
exclude_patterns = [".*", "lake", "runs", "site", "tests"]

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
# As on GitHub, "$5 or $6" is no formula.
myst_dmath_allow_space = myst_dmath_allow_digits = False
smartquotes = False
highlight_language = "text"

default_role = "literal"
autodoc_typehints = "none"
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"shapdist {release}"
html_math_renderer = "mathml"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
# Excerpts in the search's results would have to be fetched, which a browser refuses to do from a disk.
html_show_search_summary = False

_LISTED_PAGE = re.compile(r"^\| \[([^\]]+)\]\(([\w/]+)\.md\)", re.M)


def _prepare_page(app, name, source):
    """Drop the comments that the tests read, and make the sidebar from the README's tables of pages."""
    source[0] = re.sub(r"<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), source[0], flags=re.S)
    if name != root_doc:
        return
    trees = []
    for caption, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", source[0], re.M):
        entries = "".join(f"{title} <{page}>\n" for title, page in _LISTED_PAGE.findall(table))
        trees.append(f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n\n")
    # Before the first section, so that the pages count as the site's and not as that section's.
    source[0] = source[0].replace("\n## ", f"\n{''.join(trees)}## ", 1)


def _keep_sentence_whole(app, what, name, member, options, lines):
    """Napoleon takes the words before a colon in a property's first line for a type. A comment goes first."""
    if what in ("property", "attribute"):
        lines[:0] = ["..", ""]


def _write_formula(translator, node):
    """Browsers draw MathML themselves, so a formula needs no script and no font from elsewhere."""
    is_block = isinstance(node, nodes.math_block)
    try:
        # docutils knows only the longer name of the dots.
        mathml = tex2mathml(re.sub(r"\\dots\b", r"\\ldots", node.astext()), as_block=is_block)
    except MathError as error:
        logging.getLogger(__name__).warning("This formula cannot be drawn: %s", error, location=node)
    else:
        translator.body.append(f'<div class="math">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def _write_index(app, error):
    if not error:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.add_html_math_renderer("mathml", (_write_formula, None), (_write_formula, None))
    app.connect("source-read", _prepare_page)
    app.connect("autodoc-process-docstring", _keep_sentence_whole, priority=400)
    app.connect("build-finished", _write_index)
