import time
from base64 import b64encode

import pytest

from substrate.settings.sources import Source
from substrate.sources import web
from substrate.sources.feeds import read_feed
from substrate.sources.items import SourceFailed
from substrate.sources.polling import poll_here
from tests.support.outside import WebService, saved
from tests.support.sources import Feed, rss, texts

ATOM = """<feed xmlns="http://www.w3.org/2005/Atom">
<entry><id>1</id><updated>2030-01-01T00:00:00Z</updated><title>Is 1 &lt; 2 &amp; &lt;b&gt;?</title>
  <author><name>Ada</name><email>ada@example.org</email></author>
  <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>One</p><p>Two</p></div></content>
</entry>
<entry><id>2</id><updated>2030-01-02T00:00:00Z</updated>
  <title type="html">&lt;i&gt;Later&lt;/i&gt;</title>
  <summary>In short</summary><content>At length</content>
</entry></feed>"""
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
xmlns="http://purl.org/rss/1.0/"><channel rdf:about="urn:news"/>
<item rdf:about="urn:1"><title>Old style</title></item></rdf:RDF>"""


@pytest.fixture
def feed():
    with Feed("Plant a park") as served:
        yield served


@pytest.fixture
def poll(feed, tmp_path):
    return lambda cursor=None, **keys: poll_here(Source(**feed.source(**keys)), tmp_path, cursor)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (rss("New", "Old"), ["Old", "New"]),
        (ATOM, ["Is 1 < 2 & <b>?\n\nOne\nTwo", "Later\n\nIn short"]),
        (RDF, ["Old style"]),
        (rss({"description": "<p>Caf&eacute;<script>x()</script></p>"}), ["Café"]),
        (rss({"description": '<meta charset="koi8-r"><p>Café</p>'}), ["Café"]),
        (rss({"title": "Parks", "description": "Parks are good"}), ["Parks are good"]),
        (rss({"title": "Ban", "description": "Banks shut"}), ["Ban\n\nBanks shut"]),
        (rss("Write to ada@example.org on react@18.2"), ["Write to [address] on react@18.2"]),
        (rss("Fish AND chips").replace("AND", "&"), ["Fish & chips"]),
        (rss("Left\u202eright"), ["Leftright"]),
        (rss(), []),
    ],
)
def test_an_item_is_its_title_and_summary_as_plain_text(document, expected):
    assert texts(read_feed(document.encode())) == expected


@pytest.mark.parametrize(
    ("declared", "served", "encoding"),
    [("windows-1251", None, "cp1251"), (None, "koi8-r", "koi8-r"), ("UTF-16", None, "utf-16")],
)
def test_the_feed_or_its_server_may_name_the_encoding(declared, served, encoding):
    head = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    assert texts(read_feed((head + rss("Парк")).encode(encoding), served)) == ["Парк"]


def test_a_long_item_is_cut_and_leaves_no_part_of_an_address():
    (text,) = texts(read_feed(rss("x" * 1985 + "/ada.byron@example.org/" + "y" * 50).encode()))
    assert (len(text), text[-1], "ada" in text) == (2000, "…", False)


def test_only_the_newest_thousand_items_are_read():
    found = texts(read_feed(rss(*map(str, range(1001, 0, -1))).encode()))
    assert (len(found), found[0], found[-1]) == (1000, "2", "1001")


def test_items_with_no_id_are_told_apart_though_they_share_a_link():
    entries = ({"link": "https://example.org", "title": title} for title in ("Up", "Down"))
    assert len({item.key for item in read_feed(rss(*entries).encode())}) == 2


def test_items_with_no_id_and_one_title_are_told_apart_by_date_and_survive_an_edit():
    def key(day, words):
        entry = {"link": "https://example.org", "title": "Minutes", "description": words}
        (item,) = read_feed(rss(entry | {"pubDate": f"{day} Jan 2030 00:00:00 GMT"}).encode())
        return item.key

    assert key("01", "We met.") == key("01", "We met at noon.") != key("08", "We met again.")


def test_nothing_that_a_feed_points_to_is_fetched_or_opened(feed, poll, tmp_path):
    (private := tmp_path / "private.xml").write_text(rss("Private words"))
    with WebService() as other:
        feed.headers = {"Link": f'<{other.url}/2>; rel="next"', "Refresh": f"0; url={other.url}"}
        feed.body = f"""<?xml-stylesheet href="{other.url}/style"?>
            <!DOCTYPE feed SYSTEM "{other.url}/dtd" [<!ENTITY far SYSTEM "{other.url}/entity">
            <!ENTITY near SYSTEM "{private.as_uri()}">]>
            <feed xmlns="http://www.w3.org/2005/Atom"><link rel="next" href="{other.url}/next"/>
            <entry><id>1</id><title>Parks</title><summary>&far; &near;</summary>
            <link rel="enclosure" href="{other.url}/sound"/>
            <content src="{other.url}/text"/></entry>
            </feed>"""
        (text,) = texts(poll().items)
        assert text.startswith("Parks")
        assert "Private" not in text
        for feed.body in (other.url, str(private)):
            with pytest.raises(SourceFailed, match="not an RSS or Atom feed"):
                poll()
        feed.status, feed.headers = 301, {"Location": f"{other.url}/moved?key=1"}
        with pytest.raises(SourceFailed, match=f"redirects to {other.url}/moved, and no"):
            poll()
        assert other.taken == []


def test_an_unchanged_feed_is_not_sent_again(feed, poll):
    feed.headers = {"ETag": '"1"', "Last-Modified": "Tue, 01 Jan 2030 00:00:00 GMT"}
    first = poll(url=f"{feed.url}/?format=rss")
    again = poll(first.cursor)
    assert (len(first.items), again.items, again.cursor) == (1, (), first.cursor)
    assert feed.taken[0].path == "/?format=rss"
    assert feed.taken[1].headers["If-Modified-Since"] == feed.headers["Last-Modified"]


def test_a_private_feed_gets_its_token_or_its_login(feed, poll, tmp_path):
    poll(secret_file=saved(tmp_path, "token", "Bearer hunter2"))
    poll(secret_file=saved(tmp_path, "phrase", "a=b c"), user="ada")
    assert [each.headers["Authorization"] for each in feed.taken] == [
        "Bearer hunter2",
        f"Basic {b64encode(b'ada:a=b c').decode()}",
    ]


@pytest.mark.parametrize(
    ("status", "headers", "said", "wait_seconds"),
    [
        (200, {}, "not an RSS or Atom feed", 0),
        (302, {"Location": "https://example.org/<b>@all"}, "redirects to another address", 0),
        (401, {}, "secret_file", 0),
        (404, {}, "Check its url", 0),
        (500, {}, "tried again", 0),
        (429, {}, "pause", 60),
        (503, {"Retry-After": "120"}, "pause", 120),
        (429, {"Retry-After": "9" * 30}, "pause", 86_400),
        (429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, "pause", 86_400),
    ],
)
def test_a_refusal_is_named_without_the_servers_words(
    feed, poll, status, headers, said, wait_seconds
):
    feed.status, feed.headers, feed.body = status, headers, "<html>Their own words</html>"
    with pytest.raises(SourceFailed, match=said) as raised:
        poll()
    assert ("Their" in str(raised.value), raised.value.wait_seconds) == (False, wait_seconds)


def test_githubs_limit_is_waited_out(feed, poll):
    feed.status = 403
    feed.headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    with pytest.raises(SourceFailed) as raised:
        poll()
    assert 2000 < raised.value.wait_seconds <= 3000


def test_a_huge_answer_and_a_server_that_is_gone_are_named(feed, poll):
    feed.body = " " * (web.REPLY_MAX_BYTES + 1)
    with pytest.raises(SourceFailed, match="over 10 MB"):
        poll()
    feed.stop()
    with pytest.raises(SourceFailed, match="did not answer"):
        poll()
