"""Files as people save, pack and pipe them, and the limits on what is read."""

import bz2
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest
from pyarrow import csv, parquet

from support import BIN, SAMPLES, exported, refusal, swhen
from swhen.history.readers import json_stream
from swhen.history.readers.input_file import FREE_EXPANSION, MAX_LINE_LENGTH

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FOLDER = SAMPLES / "24.11.5"
SACCT = (FOLDER / "sacct-P-alloc.txt").read_text()
JSON = gzip.decompress((FOLDER / "sacct.json.gz").read_bytes()).decode()
CSV = "job_id,user,submit,start,end\n1,ada,100,160,200\n2,bob,110,170,210\n"
SWF = "1 10 5 100 32 -1 -1 20 600 -1 1 3 4 9 -1 1 -1 -1\n"
LOGS = {
    "sacct": SACCT,
    "fixed": (FOLDER / "sacct-fixed-times.txt").read_text(),
    "jobcomp": (FOLDER / "jobcomp-filetxt.txt").read_text(),
    "json": JSON,
    "csv": CSV,
    "swf": SWF,
}


def zipped(*contents, name="log"):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(name + "2" * number, content)
    return file.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstd.compress,
    "zip": zipped,
}
WAYS = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "blank rows": lambda text: (
        "\n \n" + text.replace("\n", "\n\n", 1).replace("\n\n-", "\n-") + "\n\n"
    ),
    "no last line ending": str.rstrip,
    "title": lambda text: f"Jobs of the cluster, 2026\nExported by: ada\n\n{text}",
    "warning": lambda text: f"sacct: warning: a message\n{text}",
    "twice": lambda text: text + text,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", LOGS)
def test_saved_in_another_way(load, kind, way):
    assert load(WAYS[way](LOGS[kind])).jobs == load(LOGS[kind]).jobs != []


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace(",", ", "),
        CSV.replace(",", "\t").upper().replace("ADA", "ada").replace("BOB", "bob"),
        CSV.replace(",", "   "),
        CSV.replace("\n", ",,\n"),
        CSV.replace("0\n", "0,\n"),
        CSV.replace("\n", ",\n").replace("0,\n", "0,5\n"),
        ";" + CSV.replace(",", ";").replace("\n", "\n0;", 2),
        "Report,,,,\n,,,,\n" + CSV + ",,,,\nTotal,,,,\n# made by hand\n",
        CSV.replace(",", " | ").replace("\n", "\n-----+-----\n", 1) + "(2 rows)\n",
    ],
)
def test_tables_as_people_lay_them_out(load, text):
    assert load(text).jobs == load(CSV).jobs


@pytest.mark.parametrize("packer", PACKERS)
class TestCompressed:
    def test_it_reads_the_same(self, load, packer):
        assert load(PACKERS[packer](SACCT.encode())).jobs == load(SACCT).jobs

    def test_cut_short(self, refused, packer):
        assert "damaged or cut short" in refused(PACKERS[packer](SACCT.encode())[:-40])

    def test_a_bomb(self, refused, packer):
        bomb = PACKERS[packer](CSV.encode() + b"\n" * FREE_EXPANSION)
        limit = "200" if packer in ("gzip", "zip") else "1,000"
        assert f"a compressed log must expand at most {limit} times" in refused(bomb)


def test_a_bomb_behind_a_log_that_is_large_but_sound(load, refused):
    noise = random.Random(1)
    rows = (f"{n},ada,100,160,200,{noise.randbytes(50).hex()}{'x' * 9900}\n" for n in range(900))
    sound = gzip.compress(("job_id,user,submit,start,end,note\n" + "".join(rows)).encode())
    assert len(load(sound).jobs) == 900
    bomb = gzip.compress((b"#" * 99_999 + b"\n") * 100)
    assert "at most 200 times" in refused(sound + bomb * 9, skip_bad_rows=True)


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("1 10 5 100 32", SWF),
        (LOGS["jobcomp"].upper().partition("\n")[0], LOGS["jobcomp"]),
        ("x|1|ash|main|", "7|7|ash|main||a|g|5|ada|5|100|100|160|200||0:0|FAILED|1|1|1|||||n1|fit"),
    ],
    ids=["swf", "jobcomp", "xdmod"],
)
def test_a_bad_first_row_does_not_pass_for_a_title(load, refused, bad, good):
    assert load(f"Jobs of May\n{good}").left_out["lines above the log"] == 1
    assert ", line 2: " in refused(f"Jobs of May\n{bad}\n{good}")


def test_archives_that_are_no_log(refused):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.add(FOLDER / "sacct-P-alloc.txt")
    assert "this is a tar archive" in refused(tar.getvalue())
    assert "this is a database: `swhen export --db`" in refused(b"SQLite format 3\0")
    assert "must hold one log, not 2 files" in refused(zipped(CSV, CSV))
    assert "this is a spreadsheet: save it as CSV" in refused(zipped("", name="xl/workbook.xml"))


@pytest.mark.parametrize("start", ["", SACCT, CSV, SWF, LOGS["jobcomp"]], ids=len)
def test_a_long_line(refused, start):
    line = start.count("\n") + 1
    message = refused(start + "x" * (MAX_LINE_LENGTH + 1))
    assert f"line {line}: a line must have at most 1,048,576 characters" in message


@pytest.mark.parametrize(
    "start",
    ["JobID|JobName|Submit|Start|End|State\n1|", CSV + '3,"', "JobId=1 UserId=ada"],
    ids=len,
)
def test_a_row_that_never_ends(refused, start):
    message = refused(start + ("x" * 999 + "\n") * 1100)
    assert "a row must have at most 1,048,576 characters" in message


def test_a_row_of_very_many_lines(refused):
    assert "line 4: a row must end within 10,000 lines" in refused(CSV + '3,"' + "x\n" * 10_001)


def test_a_long_value_is_not_quoted_whole(refused):
    assert len(refused(CSV + "x" * 100_000 + ",ada,1,2,3")) < 1000


def test_json_may_be_one_long_line_but_not_one_long_record(load, refused, monkeypatch):
    job = json.loads(JSON)["jobs"][6] | {"script": "x" * 100_000}
    text = json.dumps({"jobs": [job | {"job_id": number} for number in range(1, 21)]})
    assert len(load(text).jobs) == 20
    monkeypatch.setattr(json_stream, "MAX_RECORD_LENGTH", 500_000)
    assert "at most 500,000 characters" in refused(text.replace("x" * 100_000, "x" * 10**6, 1))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_standard_input(tmp_path, pack):
    command = [BIN / "swhen", "import", "-", "--db", tmp_path / "db"]
    result = subprocess.run(command, input=pack(CSV.encode()), capture_output=True, check=True)
    assert result.stdout.startswith(b"standard input: 2 CSV records, 2 of them new\n")


def test_parquet_may_be_packed(load):
    parquet.write_table(csv.read_csv(io.BytesIO(CSV.encode())), file := io.BytesIO())
    assert load(gzip.compress(file.getvalue())).jobs == load(CSV).jobs


def test_the_options_reach_the_reader(tmp_path, saved):
    log = saved("1|01/02/2025 09:00:00|None|None|PENDING\n2|soon|None|None|PENDING\n")
    options = ["--columns", "JobID%20,Submit,Start,End,State", "--timezone", "Asia/Tokyo"]
    options += ["--dates", "day-first", "--db", tmp_path / "new/folder/db"]
    assert "line 2: Submit must be a time like" in refusal("import", log, *options)
    assert not (tmp_path / "new").exists()
    report = swhen("import", log, *options, "--skip-bad-rows").stdout.splitlines()
    assert report[0] == f"{log}: 1 sacct records, 1 of them new; left out 1 bad rows"
    assert report[2].startswith("  line 2 is bad: Submit must be a time like")
    assert [row["submit"] for row in exported(tmp_path / "new/folder/db")] == ["1738368000"]
