"""From a log to a forecast, with no Slurm and no daemon."""

import json

import pytest

from support import SAMPLES, exported, job, refusal, swhen
from swhen.history.store import open_store
from swhen.jobs.curve import HORIZONS

LOG = SAMPLES / "22.05.8/sacct-P-full-dups.txt"


def test_import_train_forecast_on_a_real_log_need_no_flags(real_log, tmp_path):
    home = {"XDG_DATA_HOME": str(tmp_path), "SWHEN_ADDRESS": ""}
    assert "28,476 of them new" in swhen("import", real_log("KTH"), env=home).stdout
    swhen("train", "--model", "bayes", env=home)
    lines = swhen("forecast", "-N", 4, "-t", "2:00:00", env=home).stdout.splitlines()
    assert lines[0].startswith("likely to start")
    assert "for 4 CPUs, time limit 2:00:00" in lines
    assert any(line.startswith("as of 1997-08-2") for line in lines)
    assert "-p large is ignored" in swhen("forecast", "-p", "large", env=home).stdout
    assert "no job in the history asked for GPUs" in refusal("forecast", "-G4", env=home)
    assert "longest time limit in the history" in refusal("forecast", "-t", "365-0", env=home)
    assert "the cluster has 100 CPUs, not 101" in refusal("forecast", "-n", 101, env=home)


def test_a_history_too_short_to_train_on_gets_the_prior_s_odds_and_says_so(tmp_path):
    def answer(*jobs):
        with open_store(tmp_path / "db", create=True) as store:
            store.jobs.add(jobs)
        options = "--json", "-n16", "-t60"
        return json.loads(swhen("forecast", "--db", tmp_path / "db", *options).stdout)

    big = {"cpus": 16, "time_limit": 90_000}
    idle = answer(job(1, 1, 1, 500, **big), job(2, 600, 600, 700))
    jammed = answer(job(3, 800, 800, **big), *(job(n, 1000 * n, **big) for n in range(4, 9)))
    assert jammed["wait"][5]["probability"] < 0.5 < idle["wait"][5]["probability"]
    assert "rest on this history's last queue and on other sites' logs" in idle["caveat"]


def test_export(tmp_path):
    swhen("import", LOG, "--db", tmp_path / "db", "--timezone", "Asia/Tokyo")
    rows = {row["name"]: list(row.values())[:12] for row in exported(tmp_path / "db")}
    submit = 1_798_176_384 - 9 * 3600
    assert rows["cancel_pending"] == [
        *("10", "alice", "main", str(submit), str(submit + 3600), "", str(submit + 7)),
        *("1800", "3", "3", "0", "CANCELLED"),
    ]


def test_names_are_exported_as_plain_text(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        store.jobs.add([job(1, 10, name="=1+1"), job(2, 10, name="\x1b[2J,é\n")])
    assert [row["name"] for row in exported(tmp_path / "db")] == ["'=1+1", "\\x1b[2J,é\\n"]


def test_a_name_that_the_locale_lacks_is_spelt_out(tmp_path):
    swhen("import", LOG, "--db", tmp_path / "db")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "\\xe9" in swhen("export", "--db", tmp_path / "db", env=ascii_only).stdout


def test_a_forecast_as_json(trained_db):
    options = ["--json", "-p", "large", "-N4", "--within", "2", "--certainty", "20%"]
    answer = json.loads(swhen("forecast", "--db", trained_db, *options).stdout)
    odds = [point["probability"] for point in answer["wait"]]
    assert tuple(point["seconds"] for point in answer["wait"]) == HORIZONS
    assert odds == sorted(odds)
    assert answer["within"] == [answer["wait"][1]]
    assert answer["bounds"][0]["certainty"] == 0.2


def test_a_job_with_several_partitions_has_the_best_of_their_odds(trained_db):
    def odds(partition):
        answer = swhen("forecast", "--db", trained_db, "--json", "-N4", "-p", partition).stdout
        return [point["probability"] for point in json.loads(answer)["wait"]]

    assert odds("gpu,large") == pytest.approx(list(map(max, odds("gpu"), odds("large"))))


def test_a_job_without_odds_is_still_one_json_document(trained_db):
    result = swhen("forecast", "--db", trained_db, "--json", "-N99", check=False)
    assert (result.returncode, json.loads(result.stdout)["status"]) == (1, "CANNOT_RUN")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("import absent.swf --db NEW", "absent.swf: No such file or directory"),
        ("import LOG --db NEW --timezone Mars", "it must be a name like Europe/Paris, not 'Mars'"),
        ("export --db NEW", "there is no history at"),
        ("export --db LOG", "file is not a database"),
        ("train --db SHORT", "too little history"),
        ("train --db SHORT --model oracle", "not 'oracle'"),
        ("forecast --db SHORT --model bayes", "has been trained yet; run: swhen train --db"),
        ("forecast --db TRAINED -p lage", "there is no partition 'lage'; there are: main, large"),
        ("forecast --db TRAINED -p main,lage", "there is no partition 'lage'"),
        ("forcast", "Did you mean `swhen forecast`?"),
        ("4711", "Did you mean `swhen job 4711`?"),
        ("broker --site a=127.0.0.1:1 --tls LOG LOG LOG", "must hold a certificate, as PEM"),
        ("forecast --db TRAINED --certainty 95", "it must be like 0.95 or 95%, not '95'"),
        ("forecast", "swhend is not reachable at unix:"),
        ("synthesize --db SHORT", "already has jobs"),
    ],
)
def test_a_mistake_gets_one_message(trained_db, tmp_path, arguments, message):
    paths = {"LOG": LOG, "TRAINED": trained_db, "NEW": tmp_path / "new", "SHORT": tmp_path / "db"}
    if "SHORT" in arguments:
        swhen("import", LOG, "--db", paths["SHORT"])
    assert message in refusal(*(paths.get(word, word) for word in arguments.split()))


def test_an_h_inside_an_sbatch_option_does_not_ask_for_help(trained_db):
    assert "short" in refusal("forecast", "--db", trained_db, "-pshortest")
    assert swhen("forecast", "-h").stdout == swhen("forecast", "--help").stdout
