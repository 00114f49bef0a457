"""Recording, tuning and following a lock under the provider."""

import gc

import pytest
from onnx import helper
from provider_support import assert_same, model_of, provider_session, stock_session
from published import feeds_of, path_of
from rivals import LARGE, SMALL, UNTUNED, plugins, taken, tune
from support import sample


def record(calls, model, all_feeds, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPDOCK_RECORD", str(calls))
        session = provider_session(model, **settings)
    for feeds in all_feeds:
        session.run(None, feeds)
    del session
    gc.collect()


def test_each_size_runs_on_its_winner(tmp_path, monkeypatch):
    calls, lock, log = tmp_path / "calls.txt", tmp_path / "opdock.lock", tmp_path / "log"
    feeds = {size: {"x": sample(size, size)} for size in (SMALL, LARGE, UNTUNED)}
    model = model_of(
        [helper.make_node("MatMul", ["x", "x"], ["y"])], feeds[SMALL], "y", sizes="free"
    )
    record(calls, model, [feeds[SMALL], feeds[LARGE]], plugins=plugins())
    tune(calls, lock)
    monkeypatch.setenv("RIVALS_LOG", str(log))
    session = provider_session(model, plugins=plugins(), lock=lock)
    assert session.groups == [["MatMul"]]
    for size, expected in (
        (SMALL, {"small"}),
        (LARGE, set()),
        (UNTUNED, {"slow"}),
        (SMALL, {"small"}),
    ):
        assert_same(session.run(None, feeds[size]), stock_session(model).run(None, feeds[size]))
        assert taken(log) == expected
    with pytest.raises(Exception, match="'small', which is missing"):
        provider_session(model, lock=lock)


def test_minilm_is_tuned_and_keeps_its_results(tmp_path):
    calls, lock = tmp_path / "calls.txt", tmp_path / "opdock.lock"
    path, feeds = path_of("minilm"), feeds_of("minilm", 1, 16)
    record(calls, path, [feeds])
    assert "Excluded" not in tune(calls, lock, "--budget=3", files=[])
    assert "std.Attention" in lock.read_text()
    actual = provider_session(path, lock=lock).run(None, feeds)
    assert_same(actual, stock_session(path).run(None, feeds), 1e-4)
