"""Against a real Dovecot."""

from datetime import UTC, datetime, timedelta

import pytest

from substrate.db.texts import new_id
from substrate.settings.sources import Source
from substrate.sources import mailboxes
from substrate.sources.items import SourceFailed
from substrate.sources.polling import poll_here
from tests.support.dovecot import ELSEWHERE, Mailbox, dovecot
from tests.support.outside import saved
from tests.support.sources import mail, texts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture
def box(server):
    return Mailbox(server.port, new_id())


@pytest.fixture
def poll(box, tmp_path):
    """Each call carries on from the one before."""
    cursor = None

    def again(**keys):
        nonlocal cursor
        found = poll_here(Source(**box.source(tmp_path, **keys)), tmp_path, cursor)
        cursor = found.cursor
        return texts(found.items)

    return again


def test_only_new_mail_is_read_and_none_is_marked(box, poll):
    box.deliver(mail("Old"), mail("Older"))
    assert poll() == poll() == []
    box.deliver(mail("One"), mail("Two", Date="Mon, 01 Jan 2001 00:00:00 +0000"))
    assert (poll(), poll()) == (["One", "Two"], [])
    with box.session() as client:
        client.select(readonly=True)
        assert client.search(None, "UNSEEN")[1] == [b"1 2 3 4"]


def test_a_first_poll_takes_as_many_as_were_asked_for(box, poll):
    box.deliver(*(mail(f"Mail {number}") for number in range(5)))
    assert poll(first_items=2) == ["Mail 3", "Mail 4"]


def test_a_folder_may_start_empty_and_have_any_name(box, poll):
    box.deliver(folder='"Id&AOk-es folles"')
    assert poll(folder="Idées folles") == []
    box.deliver(mail("First"), folder='"Id&AOk-es folles"')
    box.deliver(mail("Elsewhere"))
    assert poll(folder="Idées folles") == ["First"]


def test_a_burst_is_read_over_several_polls_though_mail_is_deleted_meanwhile(
    box, poll, monkeypatch
):
    monkeypatch.setattr(mailboxes, "MAILS_PER_POLL", 2)
    poll()
    box.deliver(*(mail(f"Mail {number}") for number in range(5)))
    assert poll() == ["Mail 0", "Mail 1"]
    with box.session() as client:
        client.select()
        client.store("3", "+FLAGS", r"\Deleted")
        client.expunge()
    assert (poll(), poll(), poll()) == (["Mail 3"], ["Mail 4"], [])


def test_a_renumbered_folder_gives_only_what_is_new(box, poll):
    earlier, later = (datetime.now(UTC) + timedelta(minutes=m) for m in (-5, 5))
    old = mail("Old", Date=earlier), mail("Undated")
    box.deliver(*old, folder="Ideas")
    assert poll(folder="Ideas") == []
    with box.session() as client:
        assert client.delete("Ideas")[0] == "OK"
    box.deliver(mail("New", Date=later), *old, folder="Ideas")
    assert poll(folder="Ideas") == ["New"]
    box.deliver(mail("Moved in", Date=earlier), folder="Ideas")
    assert poll(folder="Ideas") == ["Moved in"]


def test_a_huge_or_broken_mail_holds_up_no_other(box, poll):
    poll()
    (huge := mail("Huge", "See the file")).add_attachment(
        bytes(2_000_000), maintype="application", subtype="pdf"
    )
    nested = b"From: " + b"(" * 5000 + b"\r\nSubject: Nested\r\n\r\n"
    slow = b"Subject: Slow\r\nContent-Type: text/plain" + b';"a"=b' * 40_000 + b"\r\n\r\n"
    box.deliver(huge, nested, slow, mail("After"))
    assert poll() == ["Huge\n\nSee the file", "After"]


@pytest.mark.parametrize("scheme", ["imaps", "imap"])
def test_the_password_goes_only_over_tls_to_a_trusted_server(
    server, box, poll, monkeypatch, scheme
):
    url = f"{scheme}://{ELSEWHERE}:{server.tls_port if scheme == 'imaps' else server.port}"
    with pytest.raises(SourceFailed, match="certificate is not trusted"):
        poll(url=url)
    assert box.user not in server.log.read_text()
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    box.deliver(mail("Sealed"))
    assert poll(url=url, first_items=1) == ["Sealed"]
    with pytest.raises(SourceFailed, match="certificate is not trusted"):
        poll(url=f"imaps://127.0.0.1:{server.tls_port}")


def test_a_server_with_no_tls_is_not_given_the_password(poll):
    with dovecot(tls=False) as plain, pytest.raises(SourceFailed, match="no STARTTLS"):
        poll(url=f"imap://{ELSEWHERE}:{plain.port}")


def test_each_mistake_is_named(server, poll, tmp_path):
    for keys, said in (
        ({"folder": "Nowhere"}, "no such folder"),
        ({"url": f"imaps://127.0.0.1:{server.port}"}, "Port 993 goes with imaps"),
        ({"secret_file": saved(tmp_path, "wrong.key", "hunter2")}, "refuses the login"),
    ):
        with pytest.raises(SourceFailed, match=said):
            poll(**keys)
