import gzip

import pytest

from beam_jobs import JobError
from beam_jobs.sources.csv import cuts

PLAIN = b"1,plain\n" * 20_000  # longer than the sample
SIZES = [70_000, 10**7]
WESTERN = [
    "é",
    "Zoë",
    "café",
    "Größe",
    "£5",
    "5 €",
    "20°C",
    "½",
    "it\u2019s",
    "ação",
    "été",
    "“hi”",
]
OTHERS = {
    "cp1251": "Иванов Пётр Сергеевич",
    "koi8_r": "Иван Петров",
    "shift_jis": "東京都渋谷区",
    "gb18030": "北京市朝阳区",
    "big5": "台北市中正區",
    "euc_kr": "안녕하세요",
}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", WESTERN)
def test_one_word_in_a_tiny_file(ingest, word, encoding):
    found = ingest(f"k,v\n1,x {word}\n".encode(encoding))
    assert found.columns["v"] == [f"x {word}"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_with_and_without_a_mark(ingest, encoding, mark):
    found = ingest(f"{mark}k,v\n1,Zoë\n2,東京都\n".encode(encoding))
    assert found.columns == {"k": [1, 2], "v": ["Zoë", "東京都"]}
    assert encoding.upper() in found.notes


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("plain", [b"", PLAIN], ids=["early", "late"])
def test_bad_bytes_in_utf8_are_bad_rows(ingest, plain, size):
    text = b"k,v\n" + plain + b"2,\xe9\n" + "3,café\n".encode() + plain + b"4,\xff\n"
    found, skipped = ingest(text, piece_size=size, max_bad_rows=2), plain.count(b"\n")
    assert [row["position"] for row in found.rejected] == [2 + skipped, 4 + 2 * skipped]
    assert "café" in found.columns["v"]


@pytest.mark.parametrize(
    ("size", "pack"), [(SIZES[0], bytes), (SIZES[1], bytes), (9, gzip.compress)]
)
def test_late_accents_read_the_same_in_any_piece(ingest, size, pack):
    text = b"k,v\n" + PLAIN + b"2,caf\xe9\n" + PLAIN * 2 + b"3,\xa35\n" + "4,Zoë\n".encode()
    found = ingest(pack(text), piece_size=size)
    assert [value for value in found.columns["v"] if value != "plain"] == ["café", "£5", "Zoë"]
    assert "guessed Windows-1252" in found.notes


def test_clean_utf8_is_not_searched(ingest, monkeypatch):
    monkeypatch.setattr(cuts, "late_encoding", lambda *_: pytest.fail("a second pass"))
    found = ingest(b"k,v\n" + PLAIN + "2,20°C\n".encode(), piece_size=SIZES[0])
    assert found.columns["v"][-1] == "20°C"


@pytest.mark.parametrize("encoding", OTHERS)
def test_other_scripts_are_refused_among_much_ascii(ingest, encoding):
    rows = "".join(f"{n},{OTHERS[encoding]},someone{n}@example.com\n" for n in range(100))
    with pytest.raises(JobError, match="Pass --encoding"):
        ingest(f"k,v,mail\n{rows}".encode(encoding))
