"""A real Dask scheduler, two worker processes and an S3 server, all on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import pytest

from tests.conftest import require
from tests.support.node_services import free_port

KEY, SECRET = "dummy-key", "dummy-secret-for-tests"
PATIENCE_S = 180


def await_port(port, process):
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    pytest.fail(f"{process.args} did not start")


class Processes(ExitStack):
    def start(self, *command):
        process = self.enter_context(subprocess.Popen(command, cwd=Path(__file__).parents[3]))
        self.callback(process.kill)
        return process


class Cluster(Processes):
    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.scheduler = None
        self.workers = []

    def start_scheduler(self):
        self.close()
        self.scheduler = self._dask("scheduler", "--port", str(self.port))
        await_port(self.port, self.scheduler)

    def ensure_two_workers(self):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._dask("worker", self.address, "--nthreads", "1", "--no-nanny"))
        with Client(self.address, timeout=PATIENCE_S, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=PATIENCE_S)

    def _dask(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self.start(
            sys.executable, "-m", "tests.curation.parallel.dask_process", *arguments, *local
        )


@pytest.fixture(scope="module", autouse=True)
def s3_port(tmp_path_factory):
    """Every process of these tests knows only this store, and only a dummy key."""
    import distributed.utils

    port = free_port()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SIRENKIT_CACHE": str(tmp_path_factory.mktemp("workers")),
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path_factory.mktemp("dask")),
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "false",
        "OMP_NUM_THREADS": "1",
        "no_proxy": "*",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setattr(distributed.utils, "_get_ip", lambda *_, **__: "127.0.0.1")
        yield port


@pytest.fixture(scope="module")
def s3_folder(s3_port, tmp_path_factory):
    """Where the server keeps its buckets. It has no telemetry."""
    from s3fs import S3FileSystem

    rclone = shutil.which("rclone")
    asked = rclone and subprocess.run([rclone, "serve", "s3", "--help"], capture_output=True)
    require(asked and b"--auth-key" in asked.stdout, "needs rclone 1.65 or later, as an S3 server")
    folder = tmp_path_factory.mktemp("s3")
    S3FileSystem.clear_instance_cache()
    with Processes() as processes:
        options = ["--addr", f"127.0.0.1:{s3_port}", "--auth-key", f"{KEY},{SECRET}"]
        options += ["--config", os.devnull, "--cache-dir", tmp_path_factory.mktemp("rclone")]
        await_port(s3_port, processes.start(rclone, "serve", "s3", folder, *options))
        yield folder


@pytest.fixture
def bucket(s3_folder):
    """The URL of a dataset in a new bucket, and the folder in which its objects can be seen."""
    from s3fs import S3FileSystem

    S3FileSystem().mkdir(name := uuid4().hex)
    return f"s3://{name}/set", s3_folder / name / "set"


@pytest.fixture(scope="module")
def running_cluster(s3_port):
    with Cluster() as cluster:
        cluster.start_scheduler()
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.ensure_two_workers()
    return running_cluster


@pytest.fixture
def small_tasks(monkeypatch):
    """Many tasks and shards from little audio."""
    monkeypatch.setattr("curation.build.measure.BATCH_COST_S", 0.005)
    monkeypatch.setattr("curation.build.shards.SMALL_SHARD_BYTES", 2**16)
