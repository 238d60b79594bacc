import csv
import html
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dashboards.furnishing import HOSTILE, OUTAGE, PAGES, furnish
from tests.making import analysis, at, coverage, post, write
from tests.servers.process import wait_for
from tocsin.errors import UnavailableError
from tocsin.records import Reject
from tocsin.training.corpora import read_examples

AS_A_PERSON = {"Accept": "text/html"}


def table(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_every_page_works_on_either_store_and_keeps_posts_as_text(client_for, any_store):
    client = client_for(furnish(any_store))
    for path in PAGES:
        page = client.get(path)
        assert page.status_code == 200, path
        assert "<script>" not in page.text
        assert "<img src=x" not in page.text
    assert "&lt;script&gt;" in client.get("/posts").text


def test_an_empty_store_says_how_to_fill_it(client_for, store):
    client = client_for(store)
    for path in ("/", "/trends", "/alerts", "/narratives", "/targets", "/survival", "/posts"):
        page = client.get(path).text
        assert "tocsin replay" in page
        assert re.search(r"data-live>\s*<h2>There are no posts yet", page), "or it would stay up"


def test_a_store_of_nothing_but_rejects_leads_to_them(client_for, store):
    reject = Reject(source="a.csv", where="row 2", reason="it has no text", raw="", seen_at=at())
    write(store, rejects=[reject])
    assert "1 record could not be read" in client_for(store).get("/").text


def test_posts_that_were_not_analysed_are_never_said_to_have_nothing_in_them(client_for, store):
    write(store, (post(text="วัคซีน", lang="th"), None), coverage=[coverage(0, 1)])
    client = client_for(store)
    for path in ("/", "/trends", "/narratives", "/targets", "/api/report.html"):
        text = client.get(path).text
        assert "None of these posts was analysed" in text, path
        assert not re.search("(was|were) found|None yet|No group of posts", text), path


def test_the_overview_counts_the_last_week_of_the_data(client):
    overview = client.get("/api/overview").json()
    volume = overview["volume"]
    assert (volume["posts"], volume["reposts"], volume["not_analysed"]) == (205, 1, 1)
    assert volume["covered"] == pytest.approx(162 / 168)
    assert volume["change"] is None, "only three days of the week before were heard"
    fear = next(one for one in overview["techniques"] if one["name"] == "appeal_to_fear")
    assert (fear["posts"], fear["share_before"]) == (40, 0)
    assert fear["change"] == pytest.approx(40 / 203)
    assert [source["state"] for source in overview["sources"]] == ["silent"]
    assert [one["status"] for one in overview["narratives"]] == ["new"]


def test_an_outage_is_not_a_fall_in_volume(client_for, store):
    posts = [post(hour, hours=hour) for hour in range(40)]
    write(store, *posts, coverage=[coverage(0, 40), coverage(48, 48)])
    assert client_for(store).get("/api/overview?since=24h").json()["volume"]["change"] == 0


def test_a_replayed_file_is_shown_whole(client_for, store):
    write(store, post(1, hours=0.5), post(2, hours=900), coverage=[coverage(0.5, 900)])
    volume = client_for(store).get("/api/overview").json()["volume"]
    assert volume["posts"] == 2
    assert volume["covered"] == pytest.approx(1)


def test_a_gap_is_an_empty_cell_and_never_a_zero(client):
    rows = table(client.get("/api/trends/volume.csv?step=hour"))
    missing = [row["start"] for row in rows if row["Analysed"] == ""]
    assert missing == [at(hour).isoformat() for hour in OUTAGE]
    assert [row["start"] for row in rows if row["covered"] == "0"] == missing
    assert {row["Reposts"] for row in rows} == {"", "0", "1"}


def test_days_start_in_the_viewers_zone(client):
    client.cookies["tocsin-zone"] = "Asia/Kolkata"
    rows = client.get("/api/trends?step=day").json()["volume"]
    assert {row["start"][10:] for row in rows} == {"T00:00:00+05:30"}
    assert "Asia/Kolkata time" in client.get("/").text
    client.cookies["tocsin-zone"] = "Mars/Olympus"
    assert "UTC time" in client.get("/").text


@pytest.mark.parametrize(
    ("filters", "posts"),
    [
        ("theme=vaccinated&stance=opposes", 40),
        ("technique=Appeal to fear&technique=loaded_language", 41),
        ("lang=ar&theme=", 1),
        ("words=%22poison will%22", 40),
        ("words=%22will poison%22", 0),
        ("aim=calderix|appeal_to_fear", 40),
        ("analysed=false", 1),
        ("kind=repost", 1),
        ("until=2026-03-02T05:00Z", 5),
    ],
)
def test_a_filter_means_the_same_in_every_view(client, filters, posts):
    assert client.get(f"/api/posts?{filters}").json()["total"] == posts
    assert len(table(client.get(f"/api/posts.csv?{filters}"))) == posts
    volume = client.get(f"/api/overview?{filters}").json()["volume"]
    assert volume["posts"] == posts
    assert min(volume["analysed"], volume["not_analysed"]) >= 0


def test_every_table_downloads(client):
    for path in (
        *("overview/chart", "overview/themes", "trends/shares", "alerts/alerts"),
        *("alerts/abc1/chart", "narratives/narratives", "narratives/n1/chart"),
    ):
        assert table(client.get(f"/api/{path}.csv"))
    assert table(client.get("/api/targets/targets.csv")) == [
        {"target": "calderix", "posts": "40", "authors": "40", "appeal_to_fear": "40"}
    ]
    assert table(client.get("/api/posts.csv?kind=repost"))[0]["text"].startswith("'=1+1")


def test_survival_arrives_with_its_numbers_at_risk(client):
    study = wait_for(lambda: (one := client.get("/api/survival").json())["curves"] and one)
    (curve,) = study["curves"]
    assert (curve["subjects"], curve["events"], curve["at_risk"][0]) == (1, 1, [0, 1])
    assert "Numbers at risk" in client.get("/survival").text
    assert table(client.get("/api/survival/chart.csv"))[-1]["All"] == "0"


def test_a_verdict_is_kept_and_a_dismissal_needs_its_reason(client):
    assert client.put("/api/alerts/abc1/verdict", json={"status": "dismissed"}).status_code == 400
    assert client.put("/api/alerts/no/verdict", json={"status": "acknowledged"}).status_code == 404
    client.put("/api/alerts/abc1/verdict", json={"status": "dismissed", "reason": HOSTILE})
    (alert,) = client.get("/api/alerts").json()["alerts"]
    assert (alert["status"], alert["reason"]) == ("dismissed", HOSTILE)
    assert "<script>" not in client.get("/alerts").text
    assert "No new alerts" in client.get("/").text


def test_a_filter_cannot_hide_that_an_alert_is_waiting(client):
    found = client.get("/api/alerts?technique=doubt").json()
    assert (found["alerts"], found["new_elsewhere"]) == ([], 1)


def test_a_correction_outlasts_reprocessing_and_can_be_trained_on(client, store, tmp_path):
    labels = {"techniques": ["smears"], "themes": ["confirmed"], "stance": "opposes"}
    assert client.put("/api/corrections", json={"key": "test:u200"} | labels).json()["corrected"]
    write(store, (post("u200", hours=200), analysis("doubt", model="test@2")))
    assert client.get("/api/posts?technique=smears").json()["total"] == 1

    file = tmp_path / "corrections.jsonl"
    file.write_bytes(client.get("/api/corrections.jsonl").content)
    (example,) = read_examples(file)
    assert (example.techniques, example.themes, example.spans) == (
        ("smears",),
        ("confirmed",),
        None,
    )
    assert client.put("/api/corrections", json=labels | {"key": "test:no"}).status_code == 404


def test_removing_a_correction_brings_back_the_models_labels(client):
    key = {"key": "test:u200"}
    client.put("/api/corrections", json=key | {"techniques": [], "themes": [], "stance": "opposes"})
    shown = client.request("DELETE", "/api/corrections", json=key).json()
    assert (shown["corrected"], shown["techniques"]) == (False, ["doubt"])
    assert client.get("/api/corrections.jsonl").content == b""


def test_a_pasted_text_is_analysed_and_not_stored(client):
    before = client.get("/api/pulse").json()
    text = "These corrupt criminals are poisoning your children with their deadly jab!"
    found = client.post("/api/analyse", json={"text": text}).json()
    assert {span["technique"] for span in found["spans"]} & {"loaded_language", "name_calling"}
    assert not client.post("/api/analyse", json={"text": "วัคซีนปลอดภัยหรือไม่"}).json()["analysed"]
    assert client.get("/api/pulse").json() == before


def test_only_a_web_address_becomes_a_link(client_for, store):
    write(store, post(url="javascript:alert(1)"))
    assert "javascript:" not in client_for(store).get("/posts").text


@pytest.mark.parametrize(
    ("path", "says"),
    [
        ("/?since=soon", "is not a time"),
        ("/?since=0001-01-01", "within the years"),
        ("/?since=1950-01-01&until=1940-01-01", "before it starts"),
        ("/?technique=sarcasm", "There is no technique"),
        ("/?tz=../x", "no time zone"),
        ("/posts?words=!!", "no letters or digits"),
        ("/posts?page=401", "Check page"),
        ("/trends?since=1950-01-01&step=hour", "too many hours"),
        ("/survival?authors=1", "A take-off is"),
        ("/alerts/none", "no such alert"),
        ("/narratives/none", "No post of that narrative"),
    ],
)
def test_a_wrong_address_gets_a_sentence(client, path, says):
    for_a_program, for_a_person = client.get(path), client.get(path, headers=AS_A_PERSON)
    assert 400 <= for_a_program.status_code == for_a_person.status_code < 500
    assert says in for_a_program.json()["detail"]
    assert says in for_a_person.text


def test_no_filter_breaks_a_view(client):
    times = st.datetimes().map(str) | st.sampled_from(["all", "0s", "1h", "999999w", "2026-03-05"])
    words = st.text(max_size=8)
    filters = {"since": times, "until": times, "words": words, "aim": words, "lang": words}

    @settings(max_examples=40)
    @given(
        st.sampled_from(["/", "/trends", "/alerts", "/narratives", "/targets", "/posts"]),
        st.fixed_dictionaries({}, optional=filters),
    )
    def check(path, parameters):
        assert client.get(path, params=parameters).status_code in (200, 400)

    check()


def test_a_store_that_is_down_is_said_to_be(client, store, monkeypatch):
    def fail(*_):
        raise UnavailableError("The store is restarting.")

    monkeypatch.setattr(store, "coverage", fail)
    page = client.get("/", headers=AS_A_PERSON)
    assert page.status_code == 503
    assert "The store is restarting." in page.text


def test_later_pages_hold_still_while_posts_arrive(client, store):
    older = html.unescape(re.search(r'href="([^"]+)">Older', client.get("/posts").text)[1])
    second = client.get(f"/api{older}").json()
    write(store, post("late", hours=241))
    assert client.get(f"/api{older}").json() == second
    assert second["page"] == 2


def test_openapi_describes_every_answer(client):
    document = client.get("/api/openapi.json").json()
    assert all(one["description"] for path in document["paths"].values() for one in path.values())
    answer = document["paths"]["/api/trends"]["get"]["responses"]["200"]["content"]
    assert answer["application/json"]["schema"] == {"$ref": "#/components/schemas/Trends"}
