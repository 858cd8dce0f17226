"""MkDocs hook: pages that were written to be read in the repository also work in the site."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
# What the site takes from outside docs/
OUTSIDE = ("README.md", "CHANGELOG.md", "LICENSE", "CITATION.cff", "notebooks/*.ipynb")
LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?!https?:|#)(?P<path>[^)#\s]+)(?P<anchor>#[^)]*)?\)")
TABLE_ROW = re.compile(r"^\|.*$", re.MULTILINE)
CODE = re.compile(r"`[^`]+`")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for pattern in OUTSIDE:
        for path in sorted(ROOT.glob(pattern)):
            name = "index.md" if path.name == "README.md" else path.relative_to(ROOT).as_posix()
            file = File(name, None, config.site_dir, config.use_directory_urls)
            file.abs_src_path = str(path)
            files.append(file)
    return files


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    in_site = {Path(file.abs_src_path).resolve(): file for file in files if file.abs_src_path}
    folder = Path(page.file.abs_src_path).parent

    def relinked(link: re.Match[str]) -> str:
        target = (folder / link["path"]).resolve()
        if target not in in_site:
            # The site has no source files. A link to nothing stays, for MkDocs to report.
            return link["text"] if target.exists() else link[0]
        path = posixpath.relpath(in_site[target].src_uri, posixpath.dirname(page.file.src_uri))
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return TABLE_ROW.sub(_with_plain_bars, LINK.sub(relinked, markdown))


def _with_plain_bars(row: re.Match[str]) -> str:
    """GitHub needs a backslash before a bar in a table's code, and MkDocs would print it."""
    return CODE.sub(lambda code: code[0].replace("\\|", "|"), row[0])
