"""The Helm chart, installed into a real API server. There is no node, so no pod runs."""

import json
import shutil
import subprocess

import pytest

import tilepool as tp
from tests.support.basics import assert_serves
from tests.support.certificates import certify
from tests.support.servers import wait_until
from tests.support.teams import BareClient, teams_text, token_of

from .shell import ROOT, free_ports, output, running, succeeds

pytestmark = pytest.mark.long

CHART = ROOT / "deploy/chart"
IMAGE = "image.repository=registry.example/tilepool"
SECURE = "teamsSecret=teams,tlsSecret=tls"


class Cluster:
    def __init__(self, tools, folder):
        self.tools = tools
        self.env = dict(HOME=str(folder), KUBECONFIG=str(folder / "config"))

    def kubectl(self, *words, **options):
        return output(
            self.tools / "kubectl", "--warnings-as-errors", *words, env=self.env, **options
        )

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--output=json"))

    def install(self, release, settings):
        """Returns its StatefulSet, once the API server has also admitted a pod of it."""
        output(
            self.tools / "helm",
            "upgrade",
            "--install",
            release,
            CHART,
            f"--set={IMAGE},{settings}",
            env=self.env,
        )
        stateful_set = self.get("statefulset", f"{release}-tilepool")["spec"]
        pod = dict(apiVersion="v1", kind="Pod", **json.loads(json.dumps(stateful_set["template"])))
        pod["metadata"]["name"] = "pod"
        for claim in stateful_set.get("volumeClaimTemplates", []):
            name = claim["metadata"]["name"]
            volume = dict(name=name, persistentVolumeClaim=dict(claimName=name))
            pod["spec"].setdefault("volumes", []).append(volume)
        self.kubectl("create", "--dry-run=server", "--filename=-", input=json.dumps(pod))
        return stateful_set


@pytest.fixture(scope="module")
def cluster(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    store, peers, port = free_ports(3)
    ca, _ = certify(folder / "authority")
    cert, key = certify(folder / "api", folder / "authority")
    (folder / "tokens").write_text("secret,admin,1,system:masters\n")
    etcd = [tools / "etcd", f"--listen-peer-urls=http://127.0.0.1:{peers}"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{store}" for kind in ("listen", "advertise")]
    api = [tools / "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{store}"]
    api += ["--bind-address=127.0.0.1", f"--secure-port={port}", "--token-auth-file=tokens"]
    api += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    api += [f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", "--authorization-mode=RBAC"]
    api += [f"--service-account-key-file={cert}", f"--service-account-signing-key-file={key}"]
    api += ["--service-account-issuer=tests", "--service-cluster-ip-range=10.96.0.0/24"]
    made = Cluster(tools, folder)
    server = f"--server=https://127.0.0.1:{port}", f"--certificate-authority={ca}"
    made.kubectl("config", "set-cluster", "tests", *server)
    made.kubectl("config", "set-credentials", "admin", "--token=secret")
    made.kubectl(
        "config", "set-context", "tests", "--cluster=tests", "--user=admin", "--namespace=pool"
    )
    made.kubectl("config", "use-context", "tests")
    with running(*etcd, cwd=folder), running(*api, cwd=folder):
        wait_until(
            lambda: succeeds(tools / "kubectl", "get", "--raw=/readyz", env=made.env), "it is ready"
        )
        made.kubectl("create", "namespace", "pool")
        made.kubectl("label", "namespace", "pool", "pod-security.kubernetes.io/enforce=restricted")
        made.kubectl("create", "serviceaccount", "default")
        yield made


def test_gpu_replicas_behind_a_headless_service(cluster):
    output(
        cluster.tools / "helm",
        "lint",
        "--strict",
        CHART,
        f"--set={IMAGE},{SECURE}",
        env=cluster.env,
    )
    spec = cluster.install(
        "a", f"{SECURE},replicas=3,gpus=2,drainSeconds=100,resources.limits.memory=9Gi"
    )
    pod, service = spec["template"], cluster.get("service", spec["serviceName"])["spec"]
    (container,) = pod["spec"]["containers"]
    assert (spec["replicas"], service["clusterIP"]) == (3, "None")
    assert container["resources"]["limits"] == {"nvidia.com/gpu": "2", "memory": "9Gi"}
    assert {"--devices=cuda:0,cuda:1", "--drain_seconds=100"} <= set(container["args"])
    assert container["resources"]["requests"] == {"cpu": "2"}
    assert pod["spec"]["terminationGracePeriodSeconds"] > 700
    assert [claim["metadata"]["name"] for claim in spec["volumeClaimTemplates"]] == [
        "cache",
        "data",
    ]
    ready = cluster.get("service", "a-tilepool-ready")["spec"]
    assert (service["publishNotReadyAddresses"], ready.get("publishNotReadyAddresses")) == (
        True,
        None,
    )
    budget = cluster.get("poddisruptionbudget", "a-tilepool")["spec"]
    assert budget["maxUnavailable"] == 1
    assert budget["selector"]["matchLabels"] == service["selector"] == pod["metadata"]["labels"]
    assert cluster.install("a", f"{SECURE},replicas=5")["replicas"] == 5


def test_an_open_server_on_the_cpu_with_no_volume(cluster):
    volumes = "cache.persistent=false,data.persistent=false"
    spec = cluster.install("b", f"insecure=true,gpus=0,{volumes},maxUnavailable=25%")
    (container,) = spec["template"]["spec"]["containers"]
    assert {"--devices=cpu", "--insecure"} <= set(container["args"])
    assert container["resources"] == {"requests": {"cpu": "2", "memory": "4Gi"}}
    assert "volumeClaimTemplates" not in spec


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (SECURE, "image.repository"),
        (f"{IMAGE},teamsSecret=teams", "insecure=true"),
        (f"{IMAGE},insecure=true,mutualTls=true", "needs tlsSecret"),
        (f"{IMAGE},{SECURE},replica=2", "replica"),
        (f"{IMAGE},{SECURE},gpus=-1", "gpus"),
    ],
)
def test_bad_values_are_refused(tools, settings, cause):
    command = [tools / "helm", "template", CHART, f"--set={settings}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert cause in result.stderr


def test_a_server_with_the_pods_flags_answers_its_probes_and_clients(
    cluster, start_server, tmp_path
):
    spec = cluster.install("c", f"{SECURE},gpus=0,mutualTls=true")
    (container,) = spec["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for name in mounts:
        (tmp_path / name).mkdir()
    for volume in ("cache", "data"):
        (tmp_path / volume).chmod(0o2777)  # As the kubelet leaves an emptyDir under an fsGroup.
    ca = shutil.copy(certify(tmp_path / "authority")[0], tmp_path / "tls/ca.crt")
    cert, key = certify(tmp_path / "tls/tls", tmp_path / "authority")
    (tmp_path / "teams/teams.yaml").write_text(teams_text(dict(red={})))
    ports = dict(
        zip([port["containerPort"] for port in container["ports"]], free_ports(3), strict=True)
    )
    flags = "\n".join(container["args"])
    for name, path in mounts.items():
        flags = flags.replace(path, str(tmp_path / name))
    for theirs, ours in ports.items():
        flags = flags.replace(f"0.0.0.0:{theirs}", f"127.0.0.1:{ours}")
    assert "0.0.0.0" not in flags

    start_server(*flags.splitlines())
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        with BareClient(f"127.0.0.1:{ports[container[probe]['grpc']['port']]}") as kubelet:
            assert kubelet.is_serving()
    credentials = dict(token=token_of("red"), ca=ca, cert=cert, key=key)
    with tp.connect(f"localhost:{ports[50051]}", **credentials) as pool:
        assert_serves(pool)
        pool.put(pool.zeros(1), name="weights")
    assert list((tmp_path / "data").rglob("*.safetensors"))
    assert list((tmp_path / "cache").rglob("*.kernel"))
    assert spec["template"]["spec"]["securityContext"]["fsGroupChangePolicy"] == "OnRootMismatch"
