import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

LINEAR = "models: {linear: {}}\n"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def address(project, monkeypatch):
    monkeypatch.delenv("SPECC_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SPECC_CACHE", str(project.folder / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=project.folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINEAR + "data: {url: 'HOST/gone.csv', sha256: SUM}", "download failed"),
        (LINEAR + "data: {url: 'HOST/table.csv', sha256: SUM}", "`sha256`"),
        (LINEAR + "data: empty.csv", "it is empty"),
        (LINEAR + "data: '*.tsv'", "no file matches"),
        (LINEAR + "features: [a, depth]", "Unknown column `depth`"),
        (LINEAR + "filters: {huge: a > 99}", "leaves no rows"),
        (LINEAR + "split: {test: {folds: 5, repeats: 1000000000}}", "10,000,000 fits"),
        ("models: {knn: {search: {grid: {n_neighbors: {range: [1, 1000000000000]}}}}}", "10,000,000 fits"),
        (LINEAR + "combiners: {restarts: {of: [linear], count: 1000000000}}", "10,000,000 fits"),
    ],
)
def test_one_message_and_nothing_written(project, address, text, message):
    project.write("empty.csv", "")
    spec = project.spec(text.replace("HOST", address).replace("SUM", "a" * 64))
    before = set(project.folder.rglob("*"))
    result = project.cli("run", spec)
    assert result.exit_code == 2
    [line] = result.stderr.strip().splitlines()
    assert message in line
    assert not [path for path in set(project.folder.rglob("*")) - before if path.is_file()]
