import pytest

from substrate.documents.keys import holds_key, without_keys

BEGIN = "-----BEGIN " + "PRIVATE KEY-----"
LINE = "Zz9+" * 16


@pytest.mark.parametrize(
    "written",
    [
        f'{{"private_key": "{BEGIN}\\n{LINE}\\n{LINE}\\n"}}',
        f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{LINE}\n{LINE}",
        f'+KEY = ("{BEGIN}\\r\\n"\n+    "{LINE}\\r\\n"\n+    "{LINE}")',
        f"# {BEGIN}\n# {LINE}\n# {LINE}",
        # Their random part may have a dash or an underscore anywhere.
        "AIza" + "Zz9-Zz_" * 5,
        "glpat-" + "Zz9-_" * 4,
        "sk-proj-" + "Zz9-_" * 30,
        "sk-ant-api03-" + "Zz9-_" * 19,
        "xoxp-" + "1234567890123-" * 3 + "Zz9a" * 8,
        f"git+https://ghp_{'Zz9' * 12}@example.org/a.git",
    ],
)
def test_nothing_of_a_key_is_left_however_it_is_written(written):
    assert holds_key(written.encode())
    assert "Zz9" not in without_keys(written)
    assert without_keys(written).count("\n") == written.count("\n")


def test_code_between_a_keys_markers_is_not_hidden():
    code = f'FIRST = "{BEGIN}"\nsend(secrets)\nLAST = "{BEGIN.replace("BEGIN", "END")}"'
    assert "send(secrets)" in without_keys(code)
