"""On a real Ray of three nodes, all on loopback."""

import ipaddress
import logging
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner

import fastvec
from fastvec import FastText, Word2Vec
from fastvec.cli.main import main
from fastvec.distributed.ray_session import NO_ACCELERATORS, connect_to_ray, restrict_to_loopback
from fastvec.integrations.ray import train_on_ray

ray = pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")  # Ray brings it.
OPTIONS = {"sg": 1, "vector_size": 16, "workers": 1}
DYING_DRIVER = """
import logging, os, signal, sys
from fastvec import Word2Vec
from fastvec.integrations.ray import Pace, train_on_ray

def kill_driver(record):
    if record.getMessage().startswith("round 6 "):
        os.kill(os.getpid(), signal.SIGKILL)

logging.getLogger("fastvec").setLevel("INFO")
logging.getLogger("fastvec").addFilter(kill_driver)
text, address, checkpoint = sys.argv[1:]
train_on_ray(
    Word2Vec, text, address=address, replicas=2, pace={pace}, checkpoint=checkpoint, checkpoint_every=0,
    **{options},
)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from ray.cluster_utils import Cluster

    with restrict_to_loopback(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))  # Ray keeps a token there.
        nodes, sigterm_handler = Cluster(), signal.getsignal(signal.SIGTERM)
        try:
            for cores in (0, 1, 1):
                nodes.add_node(num_cpus=cores, include_dashboard=False, **NO_ACCELERATORS)
            yield nodes
        finally:
            nodes.shutdown()
            signal.signal(signal.SIGTERM, sigterm_handler)


def schedule_after_rounds(actions, monkeypatch, caplog):
    def filter_record(record):
        if record.msg.startswith("round ") and record.args[0] in actions:
            actions[record.args[0]]()
        return True

    caplog.set_level(logging.INFO, "fastvec")
    monkeypatch.setattr(logging.getLogger("fastvec"), "filters", [filter_record])


def list_child_processes():
    """With their command lines. Idle workers come and go."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            yield process, " ".join(process.cmdline())


def list_replica_processes():
    return [process for process, command in list_child_processes() if command.startswith("ray::Replica")]


def assert_loopback_only():
    addresses = []
    for process, command in list_child_processes():
        assert "dashboard.py" not in command
        with suppress(psutil.NoSuchProcess):
            addresses += [connection.laddr.ip for connection in process.net_connections("tcp")]
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)


def test_the_command_starts_a_private_ray_and_stops_it(topics_file, tmp_path, monkeypatch, caplog, purity):
    monkeypatch.setenv("HOME", str(tmp_path))
    # As under `uv run`, where Ray's hook would upload the working directory.
    uv_module = "ray._private.runtime_env.uv_runtime_env_hook"
    monkeypatch.setattr(f"{uv_module}._get_uv_run_cmdline", lambda: ["uv", "run", "fastvec"])
    monkeypatch.setattr(f"{uv_module}.hook", lambda _: pytest.fail("the working directory is uploaded"))
    schedule_after_rounds({1: assert_loopback_only}, monkeypatch, caplog)
    output, sigterm_handler = tmp_path / "model.fastvec", signal.getsignal(signal.SIGTERM)
    arguments = [topics_file, "-o", output, "--ray", "--replicas", 2, "--sample", 0, "--epochs", 2]
    result = CliRunner().invoke(main, ["train", *map(str, arguments)], catch_exceptions=False)
    assert "using 1 of 2 replicas" in result.output
    assert "320 words from 57,600 tokens" in result.output
    assert purity(fastvec.load(output).wv) > 0.98
    assert not ray.is_initialized() and signal.getsignal(signal.SIGTERM) == sigterm_handler


def test_a_killed_driver_resumes(cluster, topics_file, tmp_path, quick_pace, simulate, caplog):
    program, checkpoint = DYING_DRIVER.format(pace=quick_pace, options=OPTIONS), tmp_path / "checkpoint"
    completed = subprocess.run([sys.executable, "-c", program, topics_file, cluster.address, checkpoint])
    assert completed.returncode == -signal.SIGKILL
    caplog.set_level(logging.INFO, "fastvec")
    model = train_on_ray(
        Word2Vec, topics_file, address=cluster.address, pace=quick_pace, checkpoint=checkpoint, **OPTIONS
    )
    assert "resuming after 6 of" in caplog.text
    np.testing.assert_allclose(
        model.wv.vectors, simulate(Word2Vec(**OPTIONS), topics_file, 2).wv.vectors, atol=1e-6
    )


def test_unreachable_address_raises(topics_file):
    with (
        socket.socket() as unlistening_socket,
        pytest.raises(ConnectionError, match="no Ray cluster answers"),
    ):
        unlistening_socket.bind(("127.0.0.1", 0))
        train_on_ray(Word2Vec, topics_file, address=f"127.0.0.1:{unlistening_socket.getsockname()[1]}")


def test_a_replicas_error_reaches_the_caller(cluster, tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"fine\n\xff\n")
    with pytest.raises(UnicodeError, match=r"^\S*bad.txt, line 2"):
        train_on_ray(Word2Vec, tmp_path / "bad.txt", address=cluster.address, replicas=1)


def test_a_lost_replica_and_a_lost_node_change_nothing(
    cluster, topics_file, quick_pace, simulate, monkeypatch, caplog
):
    def kill_replica():
        assert_loopback_only()
        max(list_replica_processes(), key=lambda process: process.create_time()).kill()

    def remove_node():
        nodes = {node.all_processes["raylet"][0].process.pid: node for node in cluster.worker_nodes}
        raylet = next(process.ppid() for process in list_replica_processes() if process.ppid() in nodes)
        node, workers = (
            nodes[raylet],
            [process for process in list_replica_processes() if process.ppid() == raylet],
        )
        cluster.remove_node(node)
        for worker in workers:  # They would outlive their node by a moment, unlike those of a real machine.
            with suppress(psutil.NoSuchProcess):
                worker.kill()

    options = OPTIONS | {"bucket": 5000}
    expected = simulate(FastText(**options), topics_file, 2)
    schedule_after_rounds({4: kill_replica, 8: remove_node}, monkeypatch, caplog)
    with connect_to_ray(cluster.address):
        model = train_on_ray(FastText, topics_file, pace=quick_pace, **options)
        assert ray.is_initialized()
    assert caplog.text.count("a replica was lost") >= 2
    np.testing.assert_allclose(model.wv.vectors, expected.wv.vectors, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--replicas", "2"], "--replicas needs --ray"),
        (["--ray", "--replicas", "0"], "replicas must"),
        (["--ray", "--model", "glove"], "--ray does not apply"),
        (["--ray", "--phrases"], "fastvec phrases"),
        (["--ray", "more.txt"], "HOST:PORT"),
        (["--ray", "--hs"], "negative sampling only"),
    ],
)
def test_options_that_cannot_apply_are_refused(arguments, message, topics_file, tmp_path):
    result = CliRunner().invoke(main, ["train", str(topics_file), "-o", str(tmp_path / "v.bin"), *arguments])
    assert result.exit_code and message in result.output
