import json

import pytest

from tests.harness import cli

TEXT = "n,word\n" + "".join(f"{n},w{n}\n" for n in range(3000))


def test_head_shows_rows_of_a_split(ingest):
    folder = ingest(TEXT, split_at={"n": 2000}, shards=4).folder
    assert cli("head", folder, "-n", 2).out == "n  word\n0  w0\n1  w1\n"
    assert json.loads(cli("head", folder, "-n", 1, "--split", "val", "--json").out)["n"] == 2000
    ran = cli("head", folder, "--split", "vall")
    assert (ran.status, "Did you mean 'val'" in ran.err) == (2, True)


@pytest.mark.parametrize("command", ["head", "verify", "info"])
def test_a_folder_without_a_dataset(tmp_path, command):
    ran = cli(command, tmp_path)
    assert (ran.status, "no finished dataset" in ran.err) == (1, True)


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def swap(one, other):
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda shards: shards[2].unlink(),
        lambda shards: shards[2].write_bytes(shards[2].read_bytes()[:-1]),
        lambda shards: flip(shards[2], 500),
        lambda shards: flip(shards[2], 5),
        lambda shards: swap(shards[2], shards[1]),
    ],
    ids=["missing", "short", "flipped", "flipped in a header", "swapped"],
)
def test_verify_names_a_damaged_shard(ingest, compression, damage):
    folder = ingest(TEXT, shards=3, compression=compression).folder
    assert "3,000 rows in 3 shards" in cli("verify", folder).out
    shards = sorted(folder.glob("train/*"))
    damage(shards)
    ran = cli("verify", folder)
    assert (ran.status, shards[2].name in ran.out, shards[0].name in ran.out) == (1, True, False)


@pytest.mark.parametrize("at", [0, 4])
def test_verify_checks_the_index(ingest, at):
    folder = ingest(TEXT).folder
    flip(next(folder.glob("_meta/*/index-*")), at)
    ran = cli("verify", folder)
    assert (ran.status, "index" in ran.out) == (1, True)
