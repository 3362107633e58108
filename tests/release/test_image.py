"""The real Dockerfile, built and run by buildah on a base from debootstrap. It needs root."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.cases import CASES
from tests.conformance.compare import fault
from tests.support.basics import assert_serves, fails
from tests.support.certificates import certify
from tests.support.servers import PATIENCE_SECONDS, wait_until
from tests.support.teams import teams_text, token_of

from .shell import ROOT, free_ports, output, running, succeeds

pytestmark = pytest.mark.long

DEPLOY = ROOT / "deploy"
USER = 10001


class Image:
    def __init__(self, folder):
        self._buildah = ["buildah", "--storage-driver=vfs", f"--root={folder / 'storage'}"]
        self._buildah.append(f"--runroot={folder / 'run'}")

    def buildah(self, *words):
        return output(*self._buildah, *map(str, words)).strip()

    def build(self, base, context):
        container = self.buildah("from", "scratch")
        self.buildah("copy", container, base, "/")
        self.buildah("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", container)
        self.buildah("commit", "--rm", container, "base")
        options = ["--isolation=chroot", "--format=docker", "--build-arg=BASE=localhost/base"]
        self.buildah(
            "build",
            *options,
            "--pull-never",
            "-f",
            DEPLOY / "Dockerfile",
            "-t",
            "tilepool",
            context,
        )
        self.config = json.loads(self.buildah("inspect", "--type=image", "tilepool"))["Docker"][
            "config"
        ]
        self.container = self.buildah("from", "--pull-never", "tilepool")
        for volume in self.config["Volumes"]:  # Or buildah's own would hide those that a run gives.
            self.buildah("config", f"--volume={volume}-", self.container)

    def command(self, words, env, volumes=()):
        options = [f"--env={name}={value}" for name, value in env.items()]
        options += [f"--volume={volume}" for volume in volumes]
        return [*self._buildah, "run", "--isolation=chroot", *options, self.container, *words]


@pytest.fixture(scope="module")
def image(dist, tmp_path_factory):
    if os.geteuid() != 0 or not (shutil.which("buildah") and shutil.which("debootstrap")):
        pytest.skip("it needs root, buildah and debootstrap")
    folder = tmp_path_factory.mktemp("image")
    output("debootstrap", "--variant=minbase", "bookworm", folder / "base")
    for unwanted in (
        "dev",
        "var/cache/apt",
        "var/lib/apt/lists",
        "usr/share/doc",
        "usr/share/locale",
    ):
        shutil.rmtree(folder / "base" / unwanted)
    shutil.copytree(dist, folder / "context/dist")
    shutil.copytree(DEPLOY, folder / "context/deploy", ignore=shutil.ignore_patterns("secrets"))
    shutil.copy(ROOT / ".dockerignore", folder / "context")
    built = Image(folder)
    built.build(folder / "base", folder / "context")
    print(built.buildah("images"))
    yield built
    shutil.rmtree(folder)


def compose(tools, *files):
    options = [f"--file={DEPLOY / file}" for file in files]
    (program,) = [*tools.parent.rglob("docker-compose")][:1]
    text = output(program, *options, "config", "--format=json", env=dict(GRAFANA_PASSWORD="x"))
    return json.loads(text)["services"]


class Container:
    """The image as the Compose file runs it, but on loopback."""

    def __init__(self, image, service, folder):
        (secrets := folder / "secrets").mkdir()
        (cache := folder / "cache").mkdir()
        (data := folder / "data").mkdir()
        self.ca, _ = certify(folder / "authority")
        certify(secrets / "tls", folder / "authority")
        (secrets / "teams.yaml").write_text(teams_text(dict(red=dict(memory="1GiB"), blue={})))
        for path in [cache, data, *secrets.iterdir()]:
            os.chown(path, USER, USER)
        self.port, self.metrics_port = free_ports(2)
        self._image, self._log = image, folder / "log"
        self._volumes = [
            f"{source}:{volume['target']}{':ro' * volume.get('read_only', False)}"
            for source, volume in zip([secrets, cache, data], service["volumes"], strict=True)
        ]
        self._env = service["environment"] | dict(
            TILEPOOL_LISTEN=f"127.0.0.1:{self.port}",
            TILEPOOL_METRICS_LISTEN=f"127.0.0.1:{self.metrics_port}",
        )

    def is_healthy(self):
        return succeeds(
            *self._image.command(self._image.config["Healthcheck"]["Test"][1:], self._env)
        )

    def connect(self, team):
        return tp.connect(f"localhost:{self.port}", token=token_of(team), ca=self.ca)

    @contextlib.contextmanager
    def serving(self):
        """Yields the server's process id, and then checks that SIGTERM stops it cleanly."""
        command = self._image.command(self._image.config["Entrypoint"], self._env, self._volumes)
        with self._log.open("w") as log, running(*command, stderr=log) as process:
            wait_until(lambda: process.poll() is not None or self.is_healthy(), "it is healthy")
            assert process.poll() is None, self._log.read_text()
            server = last_descendant(process.pid)
            try:
                yield server
            finally:
                os.kill(server, signal.SIGTERM)
            assert process.wait(PATIENCE_SECONDS) == 0, self._log.read_text()


def last_descendant(pid):
    children = [
        child
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for child in file.read_text().split()
    ]
    return last_descendant(int(children[0])) if children else pid


@pytest.fixture
def container(image, tools, tmp_path):
    return Container(image, compose(tools, "compose.yaml")["tilepool"], tmp_path)


def test_it_serves_two_teams_over_tls_and_not_as_root(container):
    assert not container.is_healthy()
    with (
        container.serving() as pid,
        container.connect("red") as red,
        container.connect("blue") as blue,
    ):
        assert re.search(rf"Uid:(\s+{USER}){{4}}", Path(f"/proc/{pid}/status").read_text())
        faults = {case.name: fault(red, case) or fault(blue, case) for case in CASES}
        assert {name: problem for name, problem in faults.items() if problem} == {}
        red.put(red.zeros(1), name="weights")
        assert (red.names(), blue.names()) == (["weights"], [])
        with fails("UNAUTHENTICATED"):
            container.connect("green")


def test_kernels_and_names_outlive_the_container_in_its_volumes(container, image, tmp_path):
    assert list(image.config["Volumes"]) == ["/var/cache/tilepool", "/var/lib/tilepool"]
    for compilations in (1, 0):
        with container.serving(), container.connect("red") as red:
            assert_serves(red)
            assert red.status().compilations == compilations
            assert red.names() == ([] if compilations else ["weights"])
            red.put(np.float32([1]), name="weights")
    assert len(list(tmp_path.glob("data/tensors/team-red/*.safetensors"))) == 1


def test_it_will_not_start_open_to_everyone(image):
    command = image.command(image.config["Entrypoint"], {})
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert result.returncode != 0
    assert "--insecure" in result.stderr


def test_every_query_of_the_dashboard_has_data(container, tools, tmp_path):
    settings = (DEPLOY / "prometheus.yml").read_text()
    settings = settings.replace("tilepool:9090", f"127.0.0.1:{container.metrics_port}")
    (tmp_path / "prometheus.yml").write_text(settings.replace("15s", "1s"))
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    unanswered = {target["expr"] for panel in panels for target in panel["targets"]}
    (port,) = free_ports(1)

    def has_data(query):
        query = urllib.parse.urlencode(dict(query=query.replace("$__rate_interval", "1m")))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with (
            contextlib.suppress(OSError),
            opener.open(f"http://127.0.0.1:{port}/api/v1/query?{query}") as page,
        ):
            return any(series["value"][1] != "NaN" for series in json.load(page)["data"]["result"])

    with (
        container.serving(),
        container.connect("red") as red,
        running(tools / "prometheus", f"--web.listen-address=127.0.0.1:{port}", cwd=tmp_path),
    ):
        for _ in range(PATIENCE_SECONDS):
            assert_serves(red)
            with fails("NOT_FOUND"):
                red.get("nothing")
            if not (unanswered := {query for query in unanswered if not has_data(query)}):
                break
            time.sleep(1)
    assert unanswered == set()


def test_compose_reserves_gpus_unless_told_not_to(tools):
    services = compose(tools, "compose.yaml")
    (device,) = services["tilepool"]["deploy"]["resources"]["reservations"]["devices"]
    assert (device["driver"], device["capabilities"]) == ("nvidia", ["gpu"])
    assert "deploy" not in compose(tools, "compose.yaml", "compose.cpu.yaml")["tilepool"]
    for volume in services["prometheus"]["volumes"] + services["grafana"]["volumes"]:
        assert volume["type"] == "volume" or Path(volume["source"]).is_file()
