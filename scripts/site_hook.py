"""An MkDocs hook that makes pages written for the repository work on the site too.

Pages link to examples, configs and the like by relative paths, which is right in the repository.
The site gets a page under repository/ for each such file or folder, and the links lead there.
Lists and tables are adapted where MkDocs reads them differently from a repository browser.
"""

import os
import re
from pathlib import Path

from markdown_it import MarkdownIt
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from pygments.lexers import find_lexer_class_for_filename

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
CODE = re.compile("`[^`]*`")
LINK_TARGET = re.compile(r"(?<=\]\()[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pending = [DOCS / file.src_uri for file in files.documentation_pages()]
    seen = set(pending)
    while pending:
        path = pending.pop()
        markdown, targets = _with_site_links(path)
        if path.is_relative_to(DOCS):
            files.src_uris[_site_path(path)].content_string = markdown
        else:
            inclusion = InclusionLevel.NOT_IN_NAV
            page = File.generated(config, _site_path(path), content=markdown, inclusion=inclusion)
            files.append(page)
        outside = {target for target in targets if not target.is_relative_to(DOCS)}
        pending.extend(sorted(outside - seen))
        seen |= outside
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    lines = markdown.split("\n")
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        first, stop = token.map or (0, 0)
        if token.type == "list_item_open":
            # MkDocs needs an item's further lines indented by four, however wide its marker is.
            marker = f"{token.info}{token.markup} "
            for number in range(first + 1, stop):
                if lines[number]:
                    lines[number] = " " * (4 - len(marker)) + lines[number]
        elif token.type == "tr_open":
            # Within code in a table, MkDocs would show the backslash that protects a bar.
            lines[first] = CODE.sub(lambda code: code[0].replace(r"\|", "|"), lines[first])
    return "\n".join(lines)


def _with_site_links(path: Path) -> tuple[str, list[Path]]:
    """The page for a path, with its links changed for the site, and the paths that they name."""
    targets = []
    page_folder = Path(_site_path(path)).parent

    def site_link(link: re.Match[str]) -> str:
        target = (path.parent / link[0]).resolve()
        if not (target.is_relative_to(ROOT) and target.exists()):
            return link[0]  # another host, or a broken link for MkDocs to report
        targets.append(target)
        return Path(os.path.relpath(_site_path(target), page_folder)).as_posix()

    return LINK_TARGET.sub(site_link, _markdown(path)), targets


def _site_path(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"


def _markdown(path: Path) -> str:
    """A Markdown file as it is, a folder as a list of links, and any other file as a listing."""
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(child.name for child in path.glob("[!._]*"))
        return title + "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names)
    lexer = find_lexer_class_for_filename(path.name.replace(".urdf", ".xml"))
    language = lexer.aliases[0] if lexer else "text"
    return f"{title}````{language}\n{path.read_text(encoding='utf-8')}````\n"
