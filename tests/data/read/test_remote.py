"""Reading from web servers and from S3, each played by a server of the test's own on this machine."""

import base64
import http.server
import logging
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import boto3
import numpy as np
import pandas as pd
import pytest
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from shapdist import InputError
from shapdist.data.lake import opening
from shapdist.data.read import storage
from tests.data.lakes import assert_as_in_memory, learned, pieces_of, spec_of
from tests.data.samples import assert_holds, refusal, sample, survey, while_reading

FRAME = survey()
CSV = FRAME.to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def web():
    """A server that first answers with each of ``failures``, and then sends ``content`` in ten pieces."""
    state = SimpleNamespace(content=CSV, failures=[], pause=0, pieces=10, requests=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append((self.path, self.headers["Authorization"]))
            if state.failures:
                self.send_error(state.failures.pop(0))
                return
            self.send_response(200)
            self.send_header("Content-Length", len(state.content))
            self.end_headers()
            for piece in np.array_split(np.frombuffer(state.content, np.uint8), 10)[: state.pieces]:
                time.sleep(state.pause)
                self.wfile.write(piece.tobytes())

        def log_message(self, *arguments):
            pass

    with running(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as state.address:
        yield state


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("content", [CSV, FRAME.to_parquet()], ids=["csv", "parquet"])
def test_a_download_is_one_request_with_the_url_s_login(web, content):
    web.content = content
    assert_holds(sample(f"http://me:secret@{web.address}/export?token=1"), FRAME)
    assert web.requests == [("/export?token=1", f"Basic {base64.b64encode(b'me:secret').decode()}")]


def test_a_download_may_take_any_time_but_not_stall(web, monkeypatch):
    monkeypatch.setattr(storage, "WEB_SILENCE", 1)
    monkeypatch.setattr(storage, "PATIENCE", 0)
    url, web.pause = f"http://{web.address}/survey.csv", 0.15
    assert_holds(sample(url), FRAME)
    assert storage.Storage(url).files.client_kwargs["timeout"].total is None
    web.pause = 2
    assert "cannot be read" in refusal(url)


def test_a_download_that_breaks_off_is_refused(web, monkeypatch):
    monkeypatch.setattr(storage, "PATIENCE", 0)
    web.pieces = 5
    assert "cannot be read" in refusal(f"http://{web.address}/survey.csv")


def test_a_download_outlasts_a_short_outage(web):
    web.failures = [503, 502]
    assert_holds(sample(f"http://{web.address}/survey.csv"), FRAME)


def test_a_download_goes_through_the_proxy(web, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{web.address}")
    assert_holds(sample(url := f"http://{unused_address()}/survey.csv"), FRAME)
    assert web.requests[0][0] == url


@pytest.mark.parametrize(
    "password", ["secret", "se%40cret", "secret/secret?secret", "secret secret", "secret@secret"]
)
@pytest.mark.parametrize("failures", [[401], [404], [500], []])
def test_no_message_has_a_password(web, monkeypatch, password, failures):
    monkeypatch.setattr(storage, "PATIENCE", 0)
    web.failures = list(failures)
    message = refusal(f"http://me:{password}@{web.address}/survey.csv?token=secret", response="absent")
    assert message.startswith(f"http://{web.address}/survey.csv: ")
    assert "cret" not in message


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """A bucket ``lake``, which counts the bytes that it sends and answers ``status`` until ``down_until``."""
    state = SimpleNamespace(sent=0, down_until=0, status="")
    mock = DomainDispatcherApplication(create_backend_app)

    def application(environ, start_response):
        if time.monotonic() < state.down_until:
            start_response(state.status, [("Content-Length", "0")])
            return []
        body = b"".join(mock(environ, start_response))
        state.sent += len(body)
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with running(make_server("127.0.0.1", 0, application, threaded=True)) as address:
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(tmp_path / "absent"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "absent"),
        }.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        bucket = boto3.Session().resource("s3").create_bucket(Bucket="lake")
        state.put = lambda key, content: bucket.put_object(Key=key, Body=content)
        yield state
        state.down_until = 0
        bucket.objects.all().delete()
    s3fs.S3FileSystem.clear_instance_cache()


def test_only_the_used_columns_are_fetched_from_s3(s3):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((20_000, 30))).add_prefix("x").assign(visits=rng.poisson(1, 20_000))
    s3.put("wide.parquet", content := frame.to_parquet(row_group_size=5000))
    assert_holds(sample("s3://lake/wide.parquet", predictors=["x0", "x9"]), frame[["visits", "x0", "x9"]])
    assert s3.sent < 0.1 * len(content)


def test_data_that_arrive_late_on_s3_are_seen(s3):
    s3.put("other.csv", CSV)
    for path in ("day", "day.csv"):
        assert "no such file" in refusal(f"s3://lake/{path}")
    s3.put("day.csv", CSV)
    assert_holds(sample("s3://lake/day.csv"), FRAME)
    s3.put("day/a.parquet", FRAME[:25].to_parquet())
    assert sample("s3://lake/day").rows == 25
    s3.put("day/b.parquet", FRAME[25:].to_parquet())
    assert_holds(sample("s3://lake/day"), FRAME)


@pytest.mark.parametrize("slash", ["", "/"])
@pytest.mark.parametrize("ending", ["/", "", "_$folder$"])
def test_the_markers_of_folders_on_s3_are_no_data(s3, slash, ending):
    for folder in ("day", "day/part=1"):
        s3.put(folder + ending, b"")
    s3.put("day/part=1/000000_0", FRAME.to_parquet())
    s3.put("day_before/a.parquet", FRAME.to_parquet())
    assert_holds(sample(f"s3://lake/day{slash}"), FRAME.assign(part=1))


def test_a_delta_table_is_read_from_s3(s3, tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    for frame in (FRAME.head(), FRAME):
        deltalake.write_deltalake(tmp_path / "table", frame, mode="overwrite", partition_by="region")
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        s3.put(path.relative_to(tmp_path).as_posix(), path.read_bytes())
    found = assert_as_in_memory({"delta": "s3://lake/table"}, response="visits", predictors=None)
    assert_holds(found, FRAME.sort_values("region", kind="stable"))


def test_a_partition_of_a_delta_table_on_s3_is_refused(s3):
    s3.put("table/_delta_log/0.json", b"{}")
    s3.put("table/year=1/a.parquet", FRAME.to_parquet())
    assert "Delta" in refusal("s3://lake/table/year=1")


@pytest.mark.parametrize("path", ["day/a.parquet", "day"])
def test_a_file_that_is_replaced_on_s3_while_it_is_read_is_refused(s3, monkeypatch, path):
    s3.put("day/a.parquet", FRAME.to_parquet(compression=None))
    other = FRAME.assign(tenure=FRAME.tenure.values[::-1])
    while_reading(monkeypatch, lambda: s3.put("day/a.parquet", other.to_parquet(compression=None)))
    assert "changed while it was being read" in refusal(f"s3://lake/{path}")


def test_a_lake_on_s3_is_read_in_partitions_of_the_versions_that_were_listed(s3, monkeypatch):
    monkeypatch.setattr(opening, "PARTITION_ROWS", 25)
    s3.put("day/part=1/a.parquet", FRAME.to_parquet(compression=None))
    s3.put("day/part=2/a.parquet", FRAME[:10].to_parquet())
    keys = {"response": "visits", "predictors": ["tenure", "region", "part"]}
    assert_as_in_memory("s3://lake/day", **keys)
    lake, partitioned = opening.open_lake(spec_of("s3://lake/day", **keys)), learned("s3://lake/day", **keys)
    lake.check_access()
    s3.put(
        "day/part=1/a.parquet", FRAME.assign(tenure=FRAME.tenure.values[::-1]).to_parquet(compression=None)
    )
    with pytest.raises(InputError, match="changed while it was being read"):
        pieces_of(partitioned)
    assert opening.open_lake(spec_of("s3://lake/day", **keys)).digest != lake.digest


@pytest.mark.parametrize("status", ["403 Forbidden", "503 Service Unavailable"])
def test_a_read_outlasts_a_refusal_of_two_seconds(s3, monkeypatch, status):
    s3.put("a.parquet", FRAME.to_parquet())
    s3.status = status
    while_reading(monkeypatch, lambda: setattr(s3, "down_until", time.monotonic() + 2))
    assert_holds(sample("s3://lake/a.parquet"), FRAME)


def test_a_lasting_refusal_and_missing_credentials_are_one_line(s3, monkeypatch):
    monkeypatch.setattr(storage, "PATIENCE", 0)
    s3.status, s3.down_until = "403 Forbidden", np.inf
    assert "your right to read it" in refusal("s3://lake/a.parquet")
    assert "secret" not in refusal("s3://key:secret/secret@lake/a.parquet")
    s3fs.S3FileSystem.clear_instance_cache()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    (line,) = refusal("s3://lake/a.parquet").splitlines()
    assert "AWS_ACCESS_KEY_ID" in line
