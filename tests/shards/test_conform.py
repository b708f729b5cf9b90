"""Files with columns of their own cost what they hold, not files times columns."""

from beam_jobs.schema import casts
from tests.harness import Dataset, ingest_without_beam, write_sources


def test_a_column_s_gaps_are_filled_at_once(tmp_path, monkeypatch):
    files, filled, convert = 60, [], casts.convert

    def counted(column, *more):
        filled.append(len(column))
        return convert(column, *more)

    monkeypatch.setattr(casts, "convert", counted)
    write_sources(tmp_path / "in", {f"{n:02}.csv": f"id,c{n}\n{n},{n + 7}\n" for n in range(files)})
    ingest_without_beam(tmp_path / "in", tmp_path / "out")
    assert files <= len(filled) < 6 * files
    rows = sorted(Dataset(tmp_path / "out").rows, key=lambda row: row["id"])
    present = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert present == [{"id": n, f"c{n}": n + 7} for n in range(files)]
