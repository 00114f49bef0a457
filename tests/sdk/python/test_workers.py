"""Ops in other processes."""

import os
import pickle

import numpy as np
from distributed import Client, LocalCluster
from support import (
    QUIRKS,
    RMS_NORM,
    assert_close,
    compile_plugin,
    constant_plugin,
    rms_norm,
    sample,
)

import opdock


def test_two_dask_workers_run_pickled_ops():
    ctx = opdock.Context()
    ctx.load_plugin(RMS_NORM)
    ctx.define_op("Pid", "() -> (pid: int32)", shape=lambda: (), stateful=True)
    ctx.kernel("Pid")(lambda: os.getpid)
    x, gamma = sample(2, 4, 8), sample(8)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        pids = set()
        for part, worker in zip(x, client.scheduler_info()["workers"], strict=True):
            y = client.submit(ctx.ops.RmsNorm, part, gamma, epsilon=0.1, workers=worker).result()
            assert_close(y, rms_norm(part, gamma, 0.1))
            pids.add(client.submit(ctx.ops.Pid, workers=worker, pure=False).result().tolist())
    assert len(pids - {os.getpid()}) == 2


def test_a_pickle_follows_reloads_and_unloads(tmp_path):
    path = compile_plugin(constant_plugin(1), tmp_path / "answer.so")
    ctx = opdock.Context(plugins=[path])
    first = pickle.loads(pickle.dumps(ctx.ops.Answer))
    assert pickle.loads(pickle.dumps(ctx.ops.Answer)) is first
    compile_plugin(constant_plugin(2), path)
    ctx.reload_plugin("answer")
    second = pickle.loads(pickle.dumps(ctx.ops.Answer))
    assert [op(np.float32([0])).tolist() for op in (first, second)] == [[1], [2]]
    ctx.unload_plugin("answer")
    assert not hasattr(pickle.loads(pickle.dumps(ctx)).ops, "Answer")


def test_an_unpickled_op_keeps_its_state_among_many_contexts():
    pickled = pickle.dumps(opdock.Context(plugins=[QUIRKS]).ops.RunningSum)
    assert pickle.loads(pickled)([1.0]).tolist() == [1]
    for _ in range(12):
        pickle.loads(pickle.dumps(opdock.Context(threads=1).ops.Neg))
    assert pickle.loads(pickled)([1.0]).tolist() == [2]
