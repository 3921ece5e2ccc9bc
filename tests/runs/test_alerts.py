import email
import email.policy
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty

from etl_assets import Project
from etl_assets.alerts.message import Alert, Line
from etl_assets.errors import ProjectError
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.runs.finalize import finalize
from etl_assets.project.reading import from_python
from etl_assets.service.outbox import Outbox
from tests.runs.steps import sh
from tests.servers import free_port
from tests.site import pair_table, pairs_csv

CHECKS = {
    "small": {"range": "n", "max": 5, "message": "Ask the shop."},
    "tiny": {"range": "n", "max": 2, "level": "warn", "message": "Look into it."},
}


def test_a_failure_and_its_recovery_are_each_told_once(cli, site, history, webhook):
    site.define(tables={"t": pair_table(checks=CHECKS)}, alerts=[webhook.url])
    for n, code in ((1, 0), (77777, 1)):
        site.write("t.csv", pairs_csv(4, n))
        report = cli("run", code=code)
    finalize(history(), site.project, report["run_id"])
    (alert,) = webhook
    assert alert["title"] == "test: t failed and is held for approval"
    for words in ("t.small (error, 4 rows)", "Ask the shop.", "t.tiny", "still see the 4 rows"):
        assert words in alert["message"]
    assert "77777" not in alert["message"]
    site.write("t.csv", pairs_csv(4))
    cli("run"), cli("run")
    assert [each["title"] for each in webhook[1:]] == ["test: t recovered"]


def test_a_checks_message_arrives_whatever_went_wrong_with_it(cli, site, webhook):
    checks = {
        "long": sh("echo one; echo two; false", message="Call accounts."),
        "broken": {"bad_rows": "select nothing from @staged", "message": "Call the admin."},
    }
    site.define(tables={"t": pair_table(checks=checks)}, alerts=[webhook.url])
    site.write("t.csv", pairs_csv(1))
    cli("run", code=1)
    assert [webhook[0]["message"].count(each["message"]) for each in checks.values()] == [1, 1]


def test_a_warning_says_that_readers_see_the_new_rows(cli, site, webhook):
    site.define(tables={"t": pair_table(checks=CHECKS)}, alerts=[webhook.url])
    site.write("t.csv", pairs_csv(4, 3))
    assert cli("run")["status"] == "success"
    (alert,) = webhook
    assert "Readers see the 4 new rows" in alert["message"]
    assert "Look into it." in alert["message"]


def test_an_alert_that_cannot_be_delivered_changes_no_result_and_shows_no_url(cli, site, webhook):
    down = f"json://127.0.0.1:{free_port()}/secret-token"
    urls = [down, "${NOT_SET_ANYWHERE}", "secret-token", webhook.url]
    site.define(tables={"t": pair_table(checks=CHECKS)}, alerts=urls)
    site.write("t.csv", pairs_csv(1, 3))
    output = cli.text("run")
    log = cli.text("logs", cli("status")["run_id"])
    assert (output.count("was not delivered"), log.count("was not delivered")) == (3, 3)
    assert "secret-token" not in output + log
    assert len(webhook) == 1
    assert cli("test-alert", code=1)["delivered"] == 1


def test_users_text_mentions_nobody(cli, site, webhook):
    checks = {"c": sh("false", message="<!channel> @everyone [a](b)")}
    site.define(tables={"a": pair_table(checks=checks)}, alerts=[webhook.url])
    site.write("t.csv", pairs_csv(1))
    cli("run", code=1)
    text = webhook[0]["message"]
    assert not any(markup in text for markup in ("<!channel>", "@everyone", "[a](b)"))
    assert "<!channel> @everyone [a](b)" in text.replace("\u200b", "")


def test_an_email_keeps_markup_as_text(cli, site):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    mailbox, port = Mailbox(), free_port()
    server = Controller(mailbox, hostname="127.0.0.1", port=port, server_hostname="localhost")
    url = f"mailto://127.0.0.1:{port}?from=etl@example.com&to=team@example.com"
    checks = {"c": sh("false", message="<b>bold</b>")}
    site.define(tables={"a": pair_table(checks=checks)}, alerts=[url], hold="0s")
    site.write("t.csv", pairs_csv(1))
    server.start()
    try:
        cli("run", code=1)
    finally:
        server.stop()
    (mail,) = mailbox
    assert mail["Subject"] == "test: a failed"
    assert "<b>bold</b>" in mail.get_body(["plain"]).get_content()
    assert not (page := mail.get_body(["html"])) or "<b>" not in page.get_content()


def test_an_approval_is_asked_for_and_then_told_as_a_recovery(cli, site, webhook):
    tables = {"t": pair_table(checks={"small": CHECKS["small"]}), "r": pair_table(review="always")}
    site.define(tables=tables, alerts=[webhook.url])
    site.write("t.csv", pairs_csv(1, 9))
    cli("run", "r", code=1), cli("run", "t", code=1), cli("approve", "t", "--reason", "right")
    assert [(alert["title"], alert["type"]) for alert in webhook] == [
        ("test: r is held for approval", "warning"),
        ("test: t failed and is held for approval", "failure"),
        ("test: t recovered, with a failed check accepted", "success"),
    ]


def test_each_receiver_hears_what_concerns_its_groups_at_its_level(cli, site, receivers):
    everyone, finance, pager = receivers(), receivers(), receivers()
    tables = {
        "stock": pair_table(checks=CHECKS, owners=["ann@example.com"], hold="0s"),
        "other": pair_table("other.csv"),
        "value": {"source": {"sql": "select * from stock"}, "group": "money", "owners": "team:cfo"},
    }
    alerts = [everyone.url, {"url": finance.url, "groups": "money"}]
    alerts.append({"url": pager.url, "level": "error"})
    site.define(tables=tables, alerts=alerts, ui_url="https://etl.example.com/")
    site.write("t.csv", pairs_csv(1, 3))
    cli("run", "stock+")
    site.write("t.csv", pairs_csv(1, 9))
    run = cli("run", code=1)["run_id"]
    site.write("t.csv", pairs_csv(1, 1))
    cli("run", "stock+")
    failed, recovered = "test: stock, other failed", "test: stock recovered"
    assert everyone.titles == ["test: a check of stock failed", failed, recovered]
    assert pager.titles == [failed, recovered]
    assert finance.titles == ["test: value did not run, as stock failed", "test: value recovered"]
    assert "other" not in finance[0]["message"] and "Owners: team:cfo" in finance[0]["message"]
    for words in (
        f"Open the run: https://etl.example.com/runs/{run}",
        "https://etl.example.com/assets/staging/stock?view=checks&checkDetail=small",
        "Owners: ann@example.com",
    ):
        assert words in everyone[1]["message"]


def test_a_pager_has_one_incident_until_all_of_it_is_mended(cli, site, receivers, monkeypatch):
    pager = receivers()
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, pager.address)
    tasks = {name: sh(f"test -e {name} || (printf 'long %.0s' $(seq 99); false)") for name in "abc"}
    site.define(tasks=tasks, alerts=["pagerduty://routing@api"], ui_url="https://etl.example.com")
    run = cli("run", code=1)["run_id"]
    site.write("a", ""), site.write("b", "")
    cli("run", "a"), cli("run", code=1)
    site.write("c", "")
    cli("run")
    assert [each["event_action"] for each in pager] == ["trigger", "trigger", "resolve"]
    assert len({each["dedup_key"] for each in pager}) == 1
    first = pager[0]["payload"]
    assert (first["severity"], len(first["summary"]) <= 1024) == ("critical", True)
    assert all(words in first["summary"] for words in ("a: failed", "c: failed", f"runs/{run}"))


def test_undelivered_alerts_come_later_once_and_in_order_and_store_no_secret(cli, site, receivers):
    chat, other = receivers(), receivers()
    site.write(".env", "DB_PASSWORD=hunter2-hunter2\n")
    tasks = {"a": sh("echo $DB_PASSWORD; test -e mended"), "b": {}}
    site.define(tasks=tasks, alerts=[chat.url.replace("//", "//me:open-sesame@"), other.url])
    chat.status = 503
    assert "503" in cli("run", "a", code=1)["alert_failures"][0]
    site.write("mended", "")
    cli("run", "a")
    files = (file for file in (site.folder / ".etl-assets").rglob("*") if file.is_file())
    stored = b"".join(file.read_bytes() for file in files)
    assert [word for word in (b"hunter2", b"sesame", b"secret-token") if word in stored] == []
    chat.status = 200
    site.define(tasks=tasks, alerts=[other.url, chat.url.replace("//", "//me:another-word@")])
    cli("run", "b"), cli("run", "b")
    assert chat.titles == other.titles == ["test: a failed", "test: a recovered"]
    assert chat[0]["message"].startswith("Delayed: this alert is from 20")


def test_senders_side_by_side_deliver_each_alert_once(site, history, receivers):
    site.define(tasks={"a": {}}, alerts=[(chat := receivers()).url])
    outbox = Outbox(state_of(history(), site.project))

    def post_and_flush(number):
        outbox.post(lambda route: Alert(str(number), [[Line("text")]], "failure"))
        return outbox.flush(60)

    with ThreadPoolExecutor(8) as pool:
        assert not any(list(pool.map(post_and_flush, range(16))))
    assert sorted(map(int, chat.titles)) == list(range(16))


def test_the_daemon_pauses_between_tries_and_gives_up_after_a_week(
    site, history, receivers, monkeypatch
):
    site.define(tasks={"a": {}}, alerts=[(chat := receivers()).url])
    outbox, chat.status = Outbox(state_of(history(), site.project)), 429
    outbox.post(lambda route: Alert("news", [[Line("text")]], "failure"))
    start = time.time()

    def flush(after):
        monkeypatch.setattr(time, "time", lambda: start + after)
        return "".join(outbox.flush(60, is_daemon=True))

    assert ["429" in flush(after) for after in (1, 5, 12, 25, 33)] == [1, 0, 1, 0, 1]
    assert "too many messages" in outbox.undelivered()[0]
    assert (flush(8 * 86400), outbox.undelivered()) == ("Alert 1 of 1 was given up: news.", [])


def test_a_job_pings_after_each_good_run(cli, site, receivers):
    monitor = receivers()
    site.write(".env", f"PING={monitor.address}\n")
    site.define(tasks={"a": sh("test -e mended")}, jobs={"j": {"ping": "${PING}"}})
    cli("run", "--job", "j", code=1)
    site.write("mended", "")
    cli("run", "a"), cli("run", "--job", "j", "--no-publish")
    assert monitor == []
    cli("run", "--job", "j")
    assert monitor == ["GET /secret-token"]
    monitor.status = 404
    (failure,) = cli("run", "--job", "j")["alert_failures"]
    assert "The ping of job j" in failure and "404" in failure and "secret" not in failure


def test_a_projects_literal_urls_do_not_reach_workers(tmp_path):
    project = Project(
        folder=tmp_path,
        name="p",
        connections={"db": "sqlite:///w.db"},
        tasks={"a": {}},
        alerts=[{"url": "json://127.0.0.1/secret"}, {"url": "${CHAT}", "level": "error"}],
        jobs={"j": {"ping": "http://127.0.0.1/secret"}},
    )
    assert "/secret" not in (text := from_python.packed(project.spec, through_broker=True))
    assert [route.url for route in from_python.unpacked(text).alerts] == ["${CHAT}"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"alerts": [{"url": "x", "groups": ["defualt"]}]}, r'yaml:\d+: .*Did you mean "default"'),
        ({"alerts": [{"url": "x", "level": "fatal"}]}, "'warn' or 'error'"),
        ({"ui_url": "etl.example.com"}, "begins with https://"),
        ({"jobs": {"j": {"ping": "example.com/x"}}}, "begins with https://"),
    ],
)
def test_a_mistake_in_a_route_is_refused(site, keys, words):
    site.define(tasks={"a": {}}, **keys)
    with pytest.raises(ProjectError, match=words):
        Project.load(site.folder)


def test_an_environment_sends_no_alert_and_no_ping(cli, site, receivers):
    keys = {"alerts": [(both := receivers()).url], "environments": {"dev": {"schema": "dev"}}}
    site.define(tables={"t": pair_table(checks=CHECKS)}, jobs={"j": {"ping": both.address}}, **keys)
    site.write("t.csv", pairs_csv(1, 3))
    cli("run", "--job", "j")
    assert len(both) == 2
    cli("run", "--job", "j", "--env", "dev")
    assert len(both) == 2


def test_a_recovery_by_another_period_names_those_that_are_still_lacking(cli, site, receivers):
    period = {"column": "day", "every": "day"}
    table = {"source": {"csv": "%d.csv"}, "columns": {"day": "date"}, "period": period}
    site.define(tables={"t": table}, alerts=[(chat := receivers()).url])
    site.write("03.csv", "day\n2026-03-03\n")
    cli("backfill", "2026-03-01", "2026-03-03", code=1)
    assert chat.titles[2:] == [
        "test: t recovered for 2026-03-03, with 2026-03-01, 2026-03-02 still to load"
    ]
    assert "t still lacks its load for 2026-03-01, 2026-03-02." in chat[2]["message"]
    for day in "01", "02":
        site.write(f"{day}.csv", f"day\n2026-03-{day}\n")
    cli("backfill", "2026-03-01", "2026-03-02")
    assert chat.titles[3:] == ["test: t recovered"]


def test_receivers_whose_urls_differ_only_in_a_secret_are_told_apart(site, history):
    url = f"json://bot:%s@127.0.0.1:{free_port()}/hook"
    site.define(
        alerts=[url % secret for secret in ("${A:-pw-a1}", "${B:-pw-b2}", "pw-c3", "pw-d4")]
    )
    outbox = Outbox(state_of(history(), site.project))
    outbox.post(lambda route: Alert("news", [[Line("text")]], "failure"))
    assert [line[:12] for line in outbox.flush(20)] == [f"Alert {n} of 4" for n in range(1, 5)]


class PickyMailbox(list):
    """Has each mail's address and subject. It knows no address that is in `unknown`."""

    unknown = ("left@example.com",)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append((*envelope.rcpt_tos, email.message_from_bytes(envelope.content)["Subject"]))
        return "250 OK"


@pytest.mark.parametrize(
    "to",
    [
        "ann@example.com,left@example.com,zoe@example.com",
        "ann@example.com&cc=left@example.com&bcc=zoe@example.com",
    ],
)
def test_a_refused_address_neither_repeats_nor_delays_the_alerts_of_others(site, history, to):
    mailbox, port = PickyMailbox(), free_port()
    server = Controller(mailbox, hostname="127.0.0.1", port=port, server_hostname="localhost")
    site.define(alerts=[f"mailto://127.0.0.1:{port}?from=etl@example.com&to={to}"])
    outbox = Outbox(state_of(history(), site.project))
    server.start()
    try:
        for title in ("first", "second"):
            outbox.post(lambda route, title=title: Alert(title, [[Line("news")]], "failure"))
            (failure,) = outbox.flush(20)
            assert "for address 2, refused the recipient" in failure
        assert mailbox == [
            (f"{n}@example.com", t) for t in ("first", "second") for n in ("ann", "zoe")
        ]
        mailbox.unknown = ()
        assert outbox.flush(20) == []
    finally:
        server.stop()
    assert mailbox[4:] == [("left@example.com", "first"), ("left@example.com", "second")]


def test_a_letter_that_notes_no_recipients_is_sent(site, history, receivers):
    webhook = receivers()
    site.define(alerts=[webhook.url])
    outbox = Outbox(state_of(history(), site.project))
    webhook.status = 503
    outbox.post(lambda route: Alert("news", [[Line("news")]], "failure"))
    assert outbox.flush(20)
    outbox._amend(lambda letters: letters[0].pop("served"))
    webhook.status = 200
    assert (outbox.flush(20), webhook.titles) == ([], ["news"])


def test_a_failure_that_the_first_release_noted_is_migrated_and_recovers(site, history, receivers):
    webhook = receivers()
    site.define(tasks={"a": {}}, alerts=[webhook.url])
    state = state_of(history(), site.project)
    state.put("troubles", ["a"])
    for _ in range(2):
        assert Project.load(site.folder).run().ok
    assert (webhook.titles, state.get("troubles")) == ([f"{site.project.name}: a recovered"], [])
