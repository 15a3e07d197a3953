"""A run's folder on an S3 that refuses, stalls, or holds folder markers."""

import logging
import pickle
import threading

import pytest
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

import shapdist
from shapdist.engine.directory import Directory
from shapdist.engine.faults import RunError
from shapdist.results.folder import hold
from tests.engine.test_folder import leave_run

DENIED = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


class S3:
    """moto, which refuses the next ``refusals`` requests, and holds those that ``is_held`` picks."""

    def __init__(self):
        self.moto = create_backend_app("s3")
        self.refusals, self.is_held, self.released = 0, lambda request: False, threading.Event()

    def __call__(self, request, respond):
        if self.is_held(request):
            self.released.wait()
        if self.refusals:
            self.refusals -= 1
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            return Response(DENIED, 403)(request, respond)
        return self.moto(request, respond)


@pytest.fixture
def s3(tmp_path, monkeypatch, caplog):
    from s3fs import S3FileSystem

    caplog.set_level(logging.ERROR, "werkzeug")
    server = make_server("127.0.0.1", 0, store := S3(), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "absent"),
        "AWS_CONFIG_FILE": str(tmp_path / "absent"),
    }.items():
        monkeypatch.setenv(name, value)
    # fsspec would hand out a client that was made for another test's server.
    monkeypatch.setattr(S3FileSystem, "cachable", False)
    store.directory = Directory(f"s3://lake/{tmp_path.name}")
    store.directory.files.call_s3("create_bucket", Bucket="lake")
    yield store
    store.released.set()
    server.shutdown()


def test_folder_markers_are_neither_files_nor_in_the_way(s3):
    for folder in ("", "subsets/", "earlier/"):
        key = f"{s3.directory.root.removeprefix('lake/')}/{folder}"
        s3.directory.files.call_s3("put_object", Bucket="lake", Key=key, Body=b"")
    leave_run(s3.directory, "old")
    assert s3.directory.names("subsets") == ["a.parquet", "b.parquet", "c.parquet"]
    leave_run(s3.directory, "new")
    (earlier,) = s3.directory.names("earlier")
    assert s3.directory.read(f"earlier/{earlier}/subsets/a.parquet") == b"old"
    assert s3.directory.read("subsets/a.parquet") == b"new"
    with hold(s3.directory) as folder:
        folder.prune(0)
    assert s3.directory.names("earlier") == []


def test_what_another_process_writes_is_seen_at_once(s3):
    s3.directory.write("subsets/a", b"")
    assert (s3.directory.names("subsets"), s3.directory.exists("subsets/b")) == (["a"], False)
    pickle.loads(pickle.dumps(s3.directory)).write("subsets/b", b"b")
    assert (s3.directory.names("subsets"), s3.directory.read("subsets/b")) == (["a", "b"], b"b")


def test_a_brief_refusal_is_outlasted(s3, monkeypatch):
    monkeypatch.setattr("shapdist.engine.directory.RETRY_SECONDS", 120)
    for act, expected in [
        (lambda: s3.directory.write("a", b"a"), None),
        (lambda: s3.directory.read("a"), b"a"),
        (lambda: s3.directory.names(""), ["a"]),
        (lambda: s3.directory.move("a", "aside"), None),
    ]:
        s3.refusals = 2
        assert (act(), s3.refusals) == (expected, 0)
    assert s3.directory.read("aside/a") == b"a"


def test_a_lasting_refusal_is_not_taken_for_an_empty_folder(s3, monkeypatch):
    monkeypatch.setattr("shapdist.engine.directory.RETRY_SECONDS", 0.1)
    s3.refusals = 10**6
    with pytest.raises(shapdist.InputError, match=r"\.json could not be read: .* your rights"):
        shapdist.load(s3.directory.url)


def test_missing_credentials_are_named(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(shapdist.InputError, match=r"Unable to locate credentials\. Set AWS_ACCESS_KEY_ID"):
        shapdist.load(s3.directory.url)


def test_a_stalled_store_is_given_up(s3, monkeypatch):
    monkeypatch.setattr("shapdist.engine.directory.STALL_SECONDS", 0.25)
    s3.is_held = lambda request: True
    with pytest.raises(RunError, match="a could not be written: the storage does not answer"):
        s3.directory.write("a", b"a")


def test_a_slow_request_is_waited_for_while_the_store_answers_others(s3, monkeypatch):
    monkeypatch.setattr("shapdist.engine.directory.STALL_SECONDS", 3)

    def is_held(request):
        if request["REQUEST_METHOD"] != "PUT":
            s3.released.set()
        return True

    s3.is_held = is_held
    s3.directory.write("a", b"a")
    assert s3.directory.read("a") == b"a"


@pytest.mark.parametrize("secret", ["hunter2", "hunter2/hunter3", "hunter%32"])
def test_a_password_in_the_url_is_in_no_message(s3, secret):
    with pytest.raises(shapdist.InputError, match="s3://lake/run: ") as refusal:
        leave_run(Directory(f"s3://me:{secret}@lake/run"), "job")
    assert "hunter" not in str(refusal.value)
