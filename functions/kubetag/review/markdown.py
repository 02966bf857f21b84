"""A review as Markdown, for a pull request comment."""

from kubetag.report.markdown import code, finding_blocks, page, prose, section
from kubetag.review.result import Review


def review_markdown(review: Review, list_unjudged: bool) -> str:
    doubts = [f"- {code(str(doubt.address))}: {prose(doubt.words)}" for doubt in review.shown(list_unjudged)]
    doubts += [f"- {prose(line)}" for line in review.unlisted(list_unjudged)]
    notes = [f"- Note: {prose(remark)}." for remark in review.report.remarks]
    sections = finding_blocks(review.by_cause()), section("Not judged", doubts), section("Notes", notes)
    return page(review.verdict, review.report, review.problems(), *sections)
