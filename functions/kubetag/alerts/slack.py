"""A notice in Block Kit. Untrusted text goes only into plain_text objects, where Slack formats nothing."""

import json
from collections.abc import Sequence
from itertools import chain

from kubetag.alerts.links import Link
from kubetag.alerts.notice import Lines, Notice, fullest, link_line, paragraph
from kubetag.state.record import Json

MAX_BLOCKS = 50
MAX_HEADER = 150
MAX_SECTION = 3000
MAX_BLOCKS_BYTES = 12_000
"""Slack documents no total, but its users report msg_blocks_too_long from about 13,000 characters."""
_MAX_NOTIFICATION = 500
_MAX_ASIDE = 1500


def render(notice: Notice) -> Json:
    head = [
        {"type": "header", "text": _plain([notice.title], MAX_HEADER)},
        *_section(notice.lines, _MAX_ASIDE if notice.items else MAX_SECTION),
        *_links(notice.links),
    ]
    items = [
        [*_section([item.heading, *item.lines], MAX_SECTION), *_links(item.links), {"type": "divider"}]
        for item in notice.items
    ]

    def blocks(shown: int) -> list[Json]:
        middle = [{"type": "divider"}, *chain(*items[:shown])] if shown else []
        return head + middle + _section(notice.footers[shown], _MAX_ASIDE)

    return {
        "text": paragraph([notice.title, *notice.lines[:1]], _MAX_NOTIFICATION),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": fullest(notice, blocks, lambda each: len(each) <= MAX_BLOCKS and _size(each) <= MAX_BLOCKS_BYTES),
    }


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def _plain(lines: Lines, limit: int) -> Json:
    words = paragraph(lines, limit)
    if _size(words) > limit * 1.25:  # Quotes and backslashes count twice towards the total.
        words = paragraph(lines, limit * 5 // 8)
    return {"type": "plain_text", "text": words, "emoji": False}


def _section(lines: Lines, limit: int) -> list[Json]:
    """Slack refuses an empty one."""
    return [{"type": "section", "text": _plain(lines, limit)}] if any(lines) else []


def _links(links: Sequence[Link]) -> list[Json]:
    element = {"type": "mrkdwn", "text": link_line(links), "verbatim": True}
    return [{"type": "context", "elements": [element]}] if links else []
