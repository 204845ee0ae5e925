"""Driving the review page: in this process, or as the command that a planner starts."""

import base64
import contextlib
import html
import re
import signal
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

from forecastai.core.config_file import load_config
from forecastai.db.connection import open_database
from forecastai.review.web.app import create_app
from forecastai.review.web.guard import PrivateLink
from forecastai.review.web.server import open_site
from tests.database import spawn

TOKEN = "the-token"
ORIGIN = {"Origin": "http://localhost"}
ODD_IDS = [
    "a/b//../c",
    "<script>document.title='hit'</script>",
    "\"' onload=x {{7*7}} $x_1$",
    "007",
    "null",
    "- [a]*?: #b & c=d+e %2F",
    " two\r\nlines\t\x01\x85\u2028 ",
    "Müller 牛乳 🥛",
]


def client(db, config=None, access=None):
    with open_database(db.url, load_config(config).database) as target:
        return create_app(open_site(target, config), access or PrivateLink("pat", TOKEN), 80).test_client()


class Planner:
    def __init__(self, db, config=None, name="pat"):
        self.client = client(db, config, PrivateLink(name, TOKEN))
        self.get("/", token=TOKEN)

    def get(self, path, status=200, **query):
        response = self.client.get(path, query_string=query or None, follow_redirects=True)
        assert response.status_code == status, text(response.text)[:600]
        return response.text

    def post(self, path, form=None, **query):
        options = {"query_string": query or None, "data": form, "headers": ORIGIN, "follow_redirects": True}
        response = self.client.post(path, **options)
        assert response.status_code == 200, text(response.text)[:600]
        return response.text

    def look(self, name, date):
        """The address of the series' form for a date, which says what was on view."""
        return links(self.get("/series", id=name, date=date), "/decide")[0]

    def decide(self, name, date, action, **form):
        return self.post(self.look(name, date), {"action": action, **form})

    def undo(self):
        return self.post(links(self.get("/"), "/undo")[0])


def links(page, path):
    """The distinct addresses on a page that start with `path`, in order."""
    return list(dict.fromkeys(map(html.unescape, re.findall(rf'"({path}\?[^"]*)"', page))))


def queued(page):
    """The id and date of each row of a queue."""
    queries = (parse_qs(urlsplit(link).query) for link in links(page, "/series"))
    return [(query["id"][0], query["date"][0]) for query in queries if "place" in query]


def field(page, name):
    return html.unescape(re.search(f'<input[^>]* name="{name}"[^>]* value="([^"]*)"', page)[1])


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def charts(page):
    return [base64.b64decode(found) for found in re.findall(r"data:image/svg\+xml;base64,([^\"]*)", page)]


def words_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@contextlib.contextmanager
def serving(url, *options, env=None):
    """The running command, and the link that it printed."""
    command = ("outliers", "review", "--port", 0, "--database-url", url, *options)
    # A suite that a shell started in the background would pass on its deafness to Ctrl-C.
    with spawn(*command, env=env, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            link = process.stdout.readline().strip()
            assert link, process.stderr.read()
            yield process, link
        finally:
            process.kill()
