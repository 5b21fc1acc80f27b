"""The Dask engine, against real schedulers and workers."""

import asyncio
import signal
from dataclasses import replace

import pytest

from mcpcaliper.model.errors import InputError, UnfinishedError
from mcpcaliper.model.target import StdioTarget
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.run import probe
from mcpcaliper.study.probing.cluster import ClusterEngine
from mcpcaliper.study.probing.cluster_address import ClusterTls, checked_address
from tests.support.counted import CountedServers, wait_until
from tests.support.dask_cluster import Cluster, own_network

OTHER_VERSION = ("--preload", "import mcpcaliper.model.version as v; v.VERSION = '0.0.0'")


@pytest.fixture
def servers(tmp_path):
    return CountedServers(tmp_path / "servers")


def target(servers, name):
    return StdioTarget(name=name, command=servers.command(name))


def start(engine, servers, name):
    return asyncio.create_task(engine.probe(name, target(servers, name), ProbeOptions()))


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


@pytest.mark.parametrize(
    ("typed", "used"),
    [
        ("127.0.0.1:9000", "tcp://127.0.0.1:9000"),
        ("tcp://10.1.2.3", "tcp://10.1.2.3:8786"),
        ("tcp://[::1]:9000/", "tcp://[::1]:9000"),
        ("tls://scheduler.example:9000", "tls://scheduler.example:9000"),
    ],
)
def test_a_private_address_or_tls_is_accepted(typed, used):
    assert checked_address(typed, ClusterTls()) == used


@pytest.mark.parametrize("typed", ["", "http://127.0.0.1:8787", "tcp://127.0.0.1:port", "tcp://[::1", "/a/file.json"])
def test_what_is_no_address_is_named(typed):
    with pytest.raises(InputError, match="not a Dask scheduler's address"):
        checked_address(typed, ClusterTls())


def test_a_public_address_needs_tls():
    with pytest.raises(InputError, match="runs whatever code it is sent"):
        checked_address("tcp://1.2.3.4:8786", ClusterTls())  # only parsed: this function connects to nothing


def test_certificates_are_never_silently_unused():
    with pytest.raises(InputError, match="does not use TLS"):
        checked_address("tcp://127.0.0.1:8786", ClusterTls(ca="ca.pem"))


@own_network
def test_workers_that_come_and_go(tmp_path, servers):
    def left_on_scheduler(dask_scheduler):
        return [*dask_scheduler.tasks, *dask_scheduler.plugins["mcpcaliper-claims"].claimed]

    async def scenario(cluster, first):
        async with ClusterEngine(cluster.address, patience=60) as engine:
            # The same observation as on this machine, odd text included.
            servers.change("odd", "TOOLS[0]['description'] = '\\ud800'; encode = lambda m: json.dumps(m).encode()")
            there, here = await start(engine, servers, "odd"), await probe(target(servers, "odd"), ProbeOptions())
            assert there.snapshot.tools[0]["description"] == here.snapshot.tools[0]["description"]
            assert replace(there, measured_at=here.measured_at, timings=here.timings) == here
            assert engine.capacity == 2

            # Dask gives a dead worker's task to the next worker, which must not launch it.
            servers.hold("held")
            held = start(engine, servers, "held")
            await until(lambda: servers.launches()["held"])
            cluster.add_worker()
            await until(lambda: engine.capacity == 4)
            first.kill()
            servers.release()
            assert ((await held).outcome, servers.launches()["held"]) == ("lost", 1)
            assert (await start(engine, servers, "after")).outcome == "listed"

            with await asyncio.to_thread(cluster.client) as client:
                await until(lambda: client.run_on_scheduler(left_on_scheduler) == [])

            servers.hold("last")
            last = start(engine, servers, "last")
            cluster.add_worker(*OTHER_VERSION)
            with pytest.raises(UnfinishedError, match=r"has mcpcaliper 0\.0\.0"):
                await last

        with pytest.raises(InputError, match=r"refused the worker at .* has mcpcaliper 0\.0\.0"):
            await ClusterEngine(cluster.address).__aenter__()

    with Cluster(tmp_path) as cluster:
        asyncio.run(scenario(cluster, cluster.add_worker()))


@own_network
def test_a_cluster_that_fails_stops_the_run(tmp_path, servers):
    async def stops(cluster, name, harm, message):
        servers.hold(name)
        async with ClusterEngine(cluster.address, patience=3) as engine:
            probing = start(engine, servers, name)
            await until(lambda: servers.launches()[name])
            harm()
            with pytest.raises(UnfinishedError, match=message):
                await probing

    with Cluster(tmp_path) as cluster:
        worker = cluster.add_worker()
        asyncio.run(warm_up(cluster))
        asyncio.run(stops(cluster, "a", worker.kill, "no workers"))

        cluster.add_worker()
        asyncio.run(warm_up(cluster))
        asyncio.run(stops(cluster, "b", lambda: cluster.scheduler.send_signal(signal.SIGSTOP), "lost the scheduler"))
        cluster.scheduler.send_signal(signal.SIGCONT)
        asyncio.run(stops(cluster, "c", cluster.scheduler.kill, "lost the scheduler|cluster at .* failed"))

        with pytest.raises(UnfinishedError, match="cannot connect to the scheduler"):
            asyncio.run(ClusterEngine(cluster.address, patience=0.5).__aenter__())
    assert servers.launches() == {"a": 1, "b": 1, "c": 1}


async def warm_up(cluster):
    """Starting and importing are slow on a busy machine, and must not use up a short patience."""
    async with ClusterEngine(cluster.address, patience=90):
        pass


def self_signed(path):
    """One file that is an authority, a certificate and its key."""
    from distributed import Security

    security = Security.temporary()
    path.write_text(security.tls_client_cert + security.tls_client_key)
    return str(path)


@own_network
def test_tls_admits_only_the_clusters_own_authority(tmp_path, servers):
    ours, other = self_signed(tmp_path / "ours.pem"), self_signed(tmp_path / "other.pem")

    async def outcome(patience=1, **files):
        async with ClusterEngine(cluster.address, tls=ClusterTls(**files), patience=patience) as engine:
            return (await start(engine, servers, "a")).outcome

    with Cluster(tmp_path, "--protocol", "tls", "--tls-ca-file", ours, "--tls-cert", ours) as cluster:
        cluster.add_worker()
        assert asyncio.run(outcome(90, ca=ours, certificate=ours)) == "listed"
        with pytest.raises(UnfinishedError, match=r"cannot connect.*CERTIFICATE_VERIFY_FAILED"):
            asyncio.run(outcome(90, ca=other, certificate=ours))
        with pytest.raises(InputError, match="needs --cluster-ca"):
            asyncio.run(outcome())
        with pytest.raises(InputError, match="cannot use the certificates"):
            asyncio.run(outcome(ca=ours, certificate=__file__))
