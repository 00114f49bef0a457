"""Draws the ratios that have targets."""

from matplotlib import rcParams
from matplotlib.figure import Figure


def draw(comparisons, path):
    shown = [each for each in comparisons if each.must and each.aim]
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opdock", "font.size": 8})
    figure = Figure(figsize=(8, 0.8 + 0.17 * len(shown)), layout="constrained")
    axes = figure.subplots()
    places = range(len(shown))
    bars = axes.barh(
        places,
        [each.ratio - 1 for each in shown],
        left=1,
        color=["#c0392b" if each.is_missed else "#2874a6" for each in shown],
    )
    for bar, each in zip(bars, shown, strict=True):
        axes.annotate(f" {each.ratio:.2f}", (max(each.ratio, 1), bar.get_center()[1]), va="center")
    axes.scatter([each.must for each in shown], places, marker="|", color="#e67e22", label="Target")
    axes.set_yticks(places, [f"{each.group}: {each.work}" for each in shown])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("opdock against the best peer; to the right, opdock is ahead")
    axes.set_ylim(len(shown), -1)
    axes.margins(x=0.08)
    axes.legend(loc="center right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
