"""A child that is forked while other threads are in the package."""

import pickle
import threading

import numpy as np
import onnxruntime
from support import DIGITS, QUIRKS, in_fork

import opdock
from opdock import _bridge

IMAGE = np.load(DIGITS / "sample.npy")


def while_held(lock, function):
    """Forks while another thread holds the lock."""
    is_held, may_end = threading.Event(), threading.Event()

    def hold():
        with lock:
            is_held.set()
            may_end.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    is_held.wait()
    try:
        return in_fork(function)
    finally:
        may_end.set()
        thread.join()


def test_loading_is_an_error_only_if_it_was_interrupted():
    def register():
        options = onnxruntime.SessionOptions()
        return list(opdock.onnxruntime.register(options, QUIRKS, skip_refused=True))

    assert register() == in_fork(register) == ["RequirePositive"]
    assert "forked while another thread was loading" in while_held(_bridge.lock, register)


def test_a_model_runs_what_it_had_planned():
    model = opdock.Context(threads=1).load_model(DIGITS / "digits.pb")

    def run(output):
        return lambda: model.run({"image": IMAGE}, output)[output].tolist()

    assert run("digit")() == while_held(model._lock, run("digit")) == [6]
    assert "another thread was planning" in while_held(model._lock, run("probabilities"))


def test_a_child_unpickles_ops_into_contexts_of_its_own():
    pickled = pickle.dumps(opdock.Context(plugins=[QUIRKS]).ops.RunningSum)

    def call():
        return pickle.loads(pickled)([1.0]).tolist()

    assert [call(), call()] == [[1], [2]]
    assert while_held(opdock._context._restored[-1]._lock, call) == [1]
