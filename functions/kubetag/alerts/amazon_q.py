"""A notice as a custom notification for Amazon Q Developer in chat applications.

Every field there is live markdown, so untrusted text goes only inside code blocks.
"""

import re
from collections.abc import Sequence

from kubetag.alerts.links import Link
from kubetag.alerts.notice import Lines, Notice, escape, fullest, link_line, paragraph
from kubetag.state.record import Json

MAX_DESCRIPTION = 8000
_MAX_BLOCK = 2800
"""It has to end up in one Slack section, of 3,000."""
_MAX_ASIDE = 1500
_INERT = re.compile(r"[A-Za-z0-9 ,:()-]{1,240}")
_LIVE_IN_CODE = re.compile(r"(?<=`)`|(?<!\w)@(?=\w)")


def render(notice: Notice) -> Json:
    titled = bool(_INERT.fullmatch(notice.title))
    lines = notice.lines if titled else [notice.title, *notice.lines]
    head = _part("", lines, _MAX_ASIDE if notice.items else _MAX_BLOCK, notice.links)
    items = [_part(item.heading, item.lines, _MAX_BLOCK, item.links) for item in notice.items]

    def description(shown: int) -> str:
        parts = [head, *items[:shown], _part("", notice.footers[shown], _MAX_ASIDE)]
        return "\n\n".join(filter(None, parts)) or "The message is empty."

    title = notice.title if titled else "A message on the kubetag topic"
    return {
        "version": "1.0",
        "source": "custom",
        "id": notice.id[:64],
        "content": {
            "textType": "client-markdown",
            "title": title,
            "description": fullest(notice, description, lambda words: len(words.encode()) <= MAX_DESCRIPTION),
        },
        "metadata": {"summary": title, "enableCustomActions": False},
    }


def _part(heading: str, lines: Lines, limit: int, links: Sequence[Link] = ()) -> str:
    bold = [f"*{heading}*"] if _INERT.fullmatch(heading) else []
    lines = [heading, *lines] if heading and not bold else lines
    code = [f"```\n{paragraph(lines, limit, _disarm)}\n```"] if any(lines) else []
    return "\n".join([*bold, *code, *([link_line(links)] if links else [])])


def _disarm(words: str) -> str:
    """Shows as an escape code what could end the block, or be taken for a mention."""
    return escape(_LIVE_IN_CODE.sub(lambda found: f"\\x{ord(found[0]):02x}", words))
