import pytest

from substrate.sources.mails import read_mail
from tests.support.sources import mail

ANSWERED = "On Tue, 1 Jan 2030 at 10:00, Bo Lind\n<bo@example.org> wrote:\n\n> Earlier\n> words\n"


def said(message, *senders):
    item = read_mail(bytes(message), "1/1", senders)
    return item and item.text.unquoted


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Плантация 🌳", "Плантация 🌳"),
        ("Trees.\n-- \nAda Byron\n+44 20 7946 0000", "Trees."),
        (f"Trees.\n\n{ANSWERED}", "Trees."),
        (f"{ANSWERED}\nTrees.", "Trees."),
        ("Trees.\n\nFrom: Bo Lind\nSent: Tuesday\n\nPrivate", "Trees."),
        ("Trees.\n---------- Forwarded message ---------\nPrivate", "Trees."),
        ("Trees.\n-----Ursprüngliche Nachricht-----\nPrivat", "Trees."),
        ("Trees.\n\nVon: Bo Lind\nGesendet: Montag\n\nPrivat", "Trees."),
        ("Trees.\n\n*From:* Bo Lind\n*Sent:* Monday\n\nPrivate", "Trees."),
        ("Trees.\n\nDe\xa0: Bo Lind\nEnvoyé\xa0: lundi\n\nPrivé", "Trees."),
        ("Trees.\n\nFrom: Bo Lind\nReply-To: Bo Lind\nDate: Monday\n\nPrivate", "Trees."),
        ("Trees.\n\nFrom: <bo@example.org> On\nBehalf Of Al\nSent: Monday\n\nPrivate", "Trees."),
        ("Trees.\n--\xa0\nAda Byron", "Trees."),
        ("From: me\n- trees: ten\nCost: low", "From: me\n- trees: ten\nCost: low"),
        ("From: the start, I wanted:\n- trees", "From: the start, I wanted:\n- trees"),
        ("Ask ADA@example.org, or <o'bo+x@mail.bücher.de>.", "Ask [address], or <[address]>."),
        ("Ask ada@exam\u202eple.org", "Ask [address]"),
        ("See https://x.org/?u=ada%40example.org", "See https://x.org/?[address]"),
    ],
)
def test_only_the_senders_own_words_are_kept_and_no_address(body, expected):
    assert said(mail("Re: Fwd: Pärks", body)) == f"Pärks\n\n{expected}"


def test_a_sender_with_no_dot_in_their_domain_is_hidden_too():
    assert said(mail("From ada@host", "I am Ada@Host.", "ada@host")) == (
        "From [address]\n\nI am [address]."
    )


def test_html_is_read_as_text_without_what_it_quotes():
    body = (
        '<style>p {}</style><p>Trees &amp; <a href="mailto:ada@example.org">ponds</a></p>'
        '<div class="gmail_signature">Ada</div>'
        '<div class="gmail_quote">Bo wrote:<blockquote>Earlier</blockquote></div>'
        "<div>On Monday, Bo Lind wrote:</div><blockquote>Earlier</blockquote>"
    )
    assert said(mail("Parks", body, subtype="html")) == "Parks\n\nTrees & ponds"


def test_plain_text_is_preferred_and_attachments_are_left():
    message = mail("Parks", "Plain")
    message.add_alternative("<p>Rich</p>", subtype="html")
    message.add_attachment("Attached", filename="notes.txt")
    assert said(message) == "Parks\n\nPlain"


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("; charset=iso-8859-1", "latin-1"), ("; charset=unknown-8bit", "utf-8"), ("", "utf-8")],
)
def test_a_mail_is_read_in_its_charset(charset, encoding):
    assert said(f"Content-Type: text/plain{charset}\r\n\r\nCafé".encode(encoding)) == "Café"


def test_bounces_and_automatic_replies_are_left():
    assert said(mail("Away", Auto_Submitted="Auto-Replied")) is None
    code = mail("Your code", "1234", "forms@example.org", Auto_Submitted="auto-generated")
    assert (said(code), said(code, "forms@example.org")) == (None, "Your code\n\n1234")
    assert (
        said(b"Subject: Undelivered\r\nContent-Type: multipart/report; boundary=b\r\n\r\n") is None
    )


@pytest.mark.parametrize(
    ("sender", "taken"),
    [
        ("Ada <ADA@example.org>", True),
        ("bo@town.example", True),
        ("bo@example.org", False),
        ("bo@downtown.example", False),
        ('"ada@example.org" <eve@example.net>', False),
        ("ada@example.org, eve@example.net", False),
        ("undisclosed:;", False),
    ],
)
def test_a_list_of_senders_keeps_others_out(sender, taken):
    assert bool(said(mail("Parks", "", sender), "ada@example.org", "@town.example")) == taken
