"""A review as Markdown, for a pull request comment."""

from kubetag.report.markdown import code, finding_blocks, page, prose, section
from kubetag.review.result import Review


def review_markdown(review: Review) -> str:
    doubts = [f"- {code(str(doubt.address))}: {prose(doubt.reason)}." for doubt in review.unjudged]
    notes = [f"- Note: {prose(remark)}." for remark in review.report.remarks]
    sections = finding_blocks(review.by_cause()), section("Not judged", doubts), section("Notes", notes)
    return page(review.verdict, review.report, review.problems(), *sections)
