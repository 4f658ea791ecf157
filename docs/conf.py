"""Sphinx's settings for `make docs`. The source directory is the repository's root.

The README's table of pages is the navigation, and each public name gets a reference page from its
docstring. Nothing is fetched from the network, at build time or in the browser.
"""

import inspect
import re
import shutil
from pathlib import Path

from sphinx.util import logging

import symfloq

ROOT = Path(__file__).parent.parent
REFERENCE_DIRECTORY = ROOT / "docs/reference"
MANUAL_TEXT = "".join(path.read_text("utf-8") for path in sorted(ROOT.glob("docs/*.md")))
API_TEXT = (ROOT / "docs/api.md").read_text("utf-8")
DOCUMENTED_MEMBERS = set(re.findall(r"\.(\w+)", MANUAL_TEXT))

project, release = "symfloq", symfloq.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
nitpicky = True
# Python's inventory is on the network. The last two are subclasses that have no public name.
nitpick_ignore = [
    ("py:exc", name) for name in ("KeyboardInterrupt", "FamilyInterrupt", "PartialResultError")
]
default_role = "literal"
smartquotes_action = "D"  # Dashes only: quoted strings are copied into programs.
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_use_type_comments = False  # Reading them would evaluate the annotations.
autodoc_member_order = "groupwise"
napoleon_numpy_docstring = False
napoleon_use_ivar = True
napoleon_attr_annotations = False
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "11.5px"}}  # 100 columns fit.
html_title = f"symfloq {release}"
html_show_copyright = html_show_sourcelink = html_copy_source = False


def format_directive(name):
    """Return the directive that documents a public name."""
    value = getattr(symfloq, name)
    if inspect.ismodule(value):
        return f".. automodule:: {value.__name__}\n   :members:"
    if value is symfloq.t:
        return f".. py:data:: {name}\n\n   The time, as a real SymPy symbol."
    if not inspect.isclass(value):
        return f".. autofunction:: {name}"
    if issubclass(value, Exception):
        return f".. autoexception:: {name}"
    listed = re.findall(r"^    (\w+):", inspect.getdoc(value).partition("Attributes:")[2], re.M)
    options = ["members:", "undoc-members:", "inherited-members:"]
    options += [f"exclude-members: {', '.join(listed)}"] * bool(listed)
    return f".. autoclass:: {name}" + "".join(f"\n   :{option}" for option in options)


def write_reference_pages(app):
    """Write one page for each public name, with links to the pages of its row in api.md."""
    shutil.rmtree(REFERENCE_DIRECTORY, ignore_errors=True)
    REFERENCE_DIRECTORY.mkdir()
    for name in symfloq.__all__:
        rows = re.findall(rf"^\|.*`{name}\b.*", API_TEXT, re.M)
        pages = re.findall(r"\(([\w-]+)\.md", "".join(rows[:1]))
        links = ", ".join(f":doc:`/docs/{page}`" for page in pages)
        parts = [f"{name}\n{'=' * len(name)}", links and f"In the manual: {links}."]
        parts += [".. currentmodule:: symfloq", format_directive(name)]
        (ROOT / f"{get_reference_page(name)}.rst").write_text("\n\n".join(parts) + "\n", "utf-8")


def get_reference_page(name):
    """Return a name's document. The prefix keeps `Sequence` and `sequence` apart on macOS."""
    prefix = "class-" if inspect.isclass(getattr(symfloq, name)) else ""
    return f"docs/reference/{prefix}{name}"


def format_toctree(pages, caption):
    entries = "".join(f"/{page}\n" for page in pages)
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def add_navigation(app, document, source):
    """Append the README's pages as its table of contents, and link api.md to the reference."""
    if document == "README":
        manual = source[0].partition("\n## Manual\n")[2]
        for caption, cell in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", manual, re.M):
            source[0] += format_toctree(re.findall(r"\]\((\S+)\.md\)", cell), caption)
    elif document == "docs/api":

        def link_name(match):
            if match[1] not in symfloq.__all__:
                return match[0]
            return f"[{match[0]}](/{get_reference_page(match[1])}.rst)"

        source[0] = re.sub(r"`(\w*)[^`]*`", link_name, source[0])
        pages = map(get_reference_page, sorted(symfloq.__all__, key=str.casefold))
        source[0] += format_toctree(pages, "Names")


def convert_docstring(app, kind, name, value, options, lines):
    """Escape the formulas of a plain-text docstring, and link the public classes that it names."""

    def convert_token(match):
        token = match[0]
        if not token.startswith("`"):
            return "\\" + token
        is_class = token[1:-1] in symfloq.__all__ and inspect.isclass(getattr(symfloq, token[1:-1]))
        return f"\\ :class:`~symfloq.{token[1:-1]}`\\ " if is_class else f"\\ {token}\\ "

    text = "\n".join(lines)
    if kind == "class" and (match := re.search(r"See\s`\w+`\sfor\sthe\sarguments\.", text)):
        arguments = inspect.getdoc(value.__base__).partition("Args:")[2]  # The base is not public.
        text = f"{text.replace(match[0], '').rstrip()}\n\nArgs:{arguments}"
    lines[:] = re.sub(r"`[^`]+`|[|*]|_(?!\w)", convert_token, text).split("\n")
    if kind in ("attribute", "property") and lines and lines[0]:
        lines[0] = f": {lines[0]}"  # Napoleon reads the text before the first colon as a type.


def remove_annotations(app, value, is_bound):
    """Remove annotations, which Sphinx would evaluate although some are imported only for mypy."""
    if inspect.isfunction(value):
        value.__annotations__ = {}


def hide_result_constructor(app, kind, name, value, options, signature, return_annotation):
    """Show a class's signature only if api.md shows a call of it."""
    is_hidden = signature and inspect.isclass(value) and f"`{value.__name__}(" not in API_TEXT
    return ("", "") if is_hidden else None


def skip_internal_member(app, kind, name, value, skip, options):
    """Skip a member that no page of the manual names, since it is not a stable interface."""
    return True if kind == "class" and name not in DOCUMENTED_MEMBERS else None


def check_reference(app, environment):
    """Warn of a public name without an entry, which autodoc can omit silently."""
    for name in symfloq.__all__:
        if f"symfloq.{name}" not in environment.domains["py"].objects:
            logging.getLogger(__name__).warning("The reference has no entry for %s.", name)


def copy_home_page(app, exception):
    if exception is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("builder-inited", write_reference_pages)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", convert_docstring, priority=400)  # Before Napoleon.
    app.connect("autodoc-before-process-signature", remove_annotations)
    app.connect("autodoc-process-signature", hide_result_constructor)
    app.connect("autodoc-skip-member", skip_internal_member)
    app.connect("env-check-consistency", check_reference)
    app.connect("build-finished", copy_home_page)
