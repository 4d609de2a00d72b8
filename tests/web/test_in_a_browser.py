"""The pages in headless Chromium, on a real Slurm."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from real_slurm import require
from support import ADA, BOB, needs_root
from web_servers import web_server

pytestmark = needs_root

PAGES = "/", "/plan?nodes=2", "/map", "/record"
HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7 * 7 }} &amp; é 東京",
    "W" * 60,
]
REFRESH_MS = 20_000
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require(chromium := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def server(_one_slurm_for_all):
    with web_server(user=ADA, env=_one_slurm_for_all.env) as server:
        yield server


@pytest.fixture
def page(browser, server, slurm):
    """Ada's. It fails the test on a dialog, an error in a script, or a call to another host."""
    faults = []
    with browser.new_context(base_url=server.origin) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.clock.install()
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        page.on("request", lambda to: to.url.startswith("http://127.0.0.1:") or faults.append(to))
        slurm.wait_for_polls()
        page.goto(server.link)
        yield page
    assert faults == []


@pytest.fixture
def busy(slurm):
    """Ada's job has every node for up to ten hours."""
    slurm.wait_for(job := slurm.submit("-N4", "--exclusive", "-t600", user=ADA), "RUNNING")
    slurm.wait_for_polls()
    return job


def shown(page):
    return list(map(int, page.locator(".jobs th a").all_inner_texts()))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.name || document.activeElement.innerText") == text:
            return
    pytest.fail(f"the keyboard does not reach {text}")


def test_jobs_are_shown_in_chains_with_their_times_and_causes(slurm, busy, page):
    held = slurm.submit("--hold", user=ADA)
    second = slurm.submit("-t60", f"-dafterok:{busy}", user=ADA)
    third = slurm.submit("-t60", f"-dafterok:{second}", user=ADA)
    slurm.wait_for_polls(3)
    page.reload()
    assert "token" not in page.url
    assert shown(page) == [busy, second, third, held]
    expect(page.locator(".chain")).to_contain_text("A pipeline of 3 jobs")
    expect(page.locator(".chain tr").last).to_contain_text(f"It depends on job {second}")
    first, *later = (bar.bounding_box() for bar in page.locator("line.run").all())
    assert first["x"] < later[0]["x"] < later[1]["x"]
    assert len(later) == 2, "a held job has no bar"
    expect(page.locator("tr").last).to_contain_text("held")

    page.get_by_role("link", name=str(third), exact=True).click()
    expect(page.locator(".answer")).to_contain_text(f"Job {third}: likely to start in about")


def test_names_stay_text_and_no_page_is_wider_than_a_phone(slurm, busy, page):
    jobs = [slurm.submit("-J", name, user=ADA) for name in [*HOSTILE, "a\u202eb"]]
    slurm.wait_for_polls(3)
    page.set_viewport_size({"width": 340, "height": 700})
    page.reload()
    assert page.locator("bdi").all_inner_texts()[1:] == [*HOSTILE, "a\\u202eb"]
    for job, name in zip(jobs, HOSTILE, strict=False):
        page.goto(f"/jobs/{job}")
        expect(page.locator("main")).to_contain_text(name)
        assert fits(page)
    for path in PAGES:
        assert page.goto(path).ok
        assert fits(page), path

    page.goto("/plan")
    page.get_by_label("Paste a batch script").fill(script := f"#!/bin/sh\n</textarea>{HOSTILE[0]}")
    page.get_by_role("textbox", name="Partition").fill(HOSTILE[1])
    page.get_by_role("button", name="When would it start?").click()
    expect(page.locator("#answer")).to_contain_text(HOSTILE[1])
    expect(page.get_by_label("Paste a batch script")).to_have_value(script)
    expect(page.get_by_role("textbox", name="Partition")).to_have_value(HOSTILE[1])


def test_it_keeps_itself_current_and_says_when_it_cannot(slurm, page):
    expect(page.locator("main")).to_contain_text("You have no pending or running jobs")
    jobs = []
    for _ in range(2):
        jobs.append(slurm.submit("--hold", user=ADA))
        slurm.wait_for_polls(3)
        page.clock.fast_forward(REFRESH_MS)
        expect(page.locator(".jobs th a")).to_have_count(len(jobs))
        if len(jobs) == 1:
            tab_to(page, str(jobs[0]))
    expect(page.locator(f"#job-{jobs[0]}")).to_be_focused()

    page.context.set_offline(True)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    page.context.set_offline(False)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_job_is_planned_by_keyboard_alone(slurm, page):
    terms = "reservation=soon users=root nodes=ALL starttime=now+1hour duration=600"
    with slurm.undone(f"scontrol create {terms}", "scontrol delete reservation=soon"):
        slurm.wait_for_polls(5)
        tab_to(page, "Plan a job")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        tab_to(page, "script")
        page.keyboard.type("#!/bin/sh\n#SBATCH -N1 -t 5:00:00\ntrue\n")
        tab_to(page, "nodes")
        with page.expect_navigation():
            page.keyboard.type("2\n")
    expect(page.locator(".answer")).to_have_text(re.compile("Likely to start in about 1[01] h"))
    expect(page.locator("#answer")).to_contain_text(re.compile("For 2 nodes.* 5:00:00"))
    expect(page.locator(".odds .value")).to_have_count(6)
    expect(page.locator("table.options")).to_contain_text("As it is")
    tab_to(page, "Copy")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Copied")).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == "--nodes=2"
    assert slurm.run("squeue", "-ah").stdout == ""


def test_a_cell_of_the_map_leads_to_the_odds_of_its_job(page):
    page.goto("/map")
    main = page.locator("section", has_text="Partition main")
    main.locator("tr", has_text="1 v100 GPU").get_by_role("link", name="now").first.click()
    expect(page.locator(".answer")).to_contain_text("Likely to start within a minute")
    expect(page.locator("#answer")).to_contain_text("1 v100 GPU, time limit 1:00:00")


def test_the_track_record_counts_what_the_daemon_does(slurm, busy, page):
    with slurm.client() as client:
        least = client.accuracy().jobs
        page.goto("/record")
        counted = re.search(r"as they queued: (\d+)", page.locator("main").inner_text())
        assert 0 < least <= int(counted[1]) <= client.accuracy().jobs


def test_users_do_not_see_through_each_other_s_servers(slurm, server, page):
    adas, bobs = (slurm.submit("--hold", user=user) for user in (ADA, BOB))
    slurm.wait_for_polls(3)
    with web_server(user=BOB, env=slurm.env) as other:
        for address in other.origin, f"{other.origin}/?token={server.token}":
            assert page.goto(address).status == 403
            assert shown(page) == []
        page.goto(other.link)
        assert shown(page) == [bobs]
    page.goto("/")
    assert shown(page) == [adas]


def test_every_one_of_many_jobs_is_on_some_page(slurm, page):
    submit = "for n in $(seq 230); do sbatch --parsable -H -o /dev/null --wrap true; done"
    jobs = list(map(int, slurm.run("sh", "-c", submit, user=ADA).stdout.split()))
    slurm.wait_for_polls(3)
    page.reload()
    seen = shown(page)
    for place in "101 to 200", "201 to 230":
        page.get_by_role("link", name="Later jobs").click()
        expect(page.locator("main")).to_contain_text(f"Jobs {place} of 230")
        seen += shown(page)
    assert seen == jobs
