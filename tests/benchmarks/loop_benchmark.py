"""A loop that writes each of its iterations to an array, on opdock and on TensorFlow in turn."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
ROUNDS = 5
SIZES = [10_000, 100_000]
FORMS = {
    "Enter, TensorArray": v1.disable_control_flow_v2,
    "While, TensorList": v1.enable_control_flow_v2,
}


def build() -> tf.Graph:
    with tf.Graph().as_default() as graph:
        count = v1.placeholder(tf.int32, [], name="count")

        def body(i, array):
            return i + 1, array.write(i, tf.cast(i, tf.float32) * [1.0, 2.0, 3.0, 4.0])

        array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[4])
        if v1.control_flow_v2_enabled():
            # TensorFlow copies a list that grows, so its size is given.
            array = tf.TensorArray(tf.float32, count, element_shape=[4])
        tf.identity(tf.while_loop(lambda i, _: i < count, body, [0, array])[1].stack(), name="rows")
    return graph


def time_opdock(opdock: str, folder: Path) -> float:
    arguments = [f"--input=count={folder}/count.npy", f"--output=rows={folder}/rows.npy"]
    command = [
        opdock,
        "bench",
        folder / "model.pb",
        *arguments,
        "--threads=1",
        "--runs=3",
        "--json",
    ]
    return json.loads(subprocess.check_output(command))["median_ms"]


def compare(opdock: str, folder: Path, session: v1.Session, size: int) -> tuple[float, float]:
    np.save(folder / "count.npy", np.int32(size))
    wanted = session.run("rows:0", {"count:0": size})
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(time_opdock(opdock, folder))
        start = time.perf_counter()
        session.run("rows:0", {"count:0": size})
        theirs.append((time.perf_counter() - start) * 1e3)
    np.testing.assert_array_equal(np.load(folder / "rows.npy"), wanted)
    return statistics.median(ours), statistics.median(theirs)


def main(opdock: str) -> None:
    # A negative count runs the graph on the caller's thread, which is TensorFlow's fastest way.
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    print(
        f"{'Loop':20}{'Writes':>8}{'opdock ms':>11}{'ns each':>9}{'TensorFlow ms':>15}{'Ratio':>7}"
    )
    for form, choose in FORMS.items():
        choose()
        graph = build()
        with (
            tempfile.TemporaryDirectory() as name,
            v1.Session(graph=graph, config=config) as session,
        ):
            Path(name, "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
            for size in SIZES:
                ours, theirs = compare(opdock, Path(name), session, size)
                each = ours * 1e6 / size
                print(f"{form:20}{size:8}{ours:11.1f}{each:9.0f}{theirs:15.1f}{theirs / ours:7.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
