"""The addresses of pages that messages and views link to."""


def page_url(site: str, thought: str) -> str:
    return f"{site}/t/{thought}"
