import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from builders.benchmarks.boxes import read_boxes
from evaluation.metrics import Truth, curves
from evaluation.protocols import METRICS, PROTOCOLS
from evaluation.results import Results
from evaluation.scoring import Score, score
from tests import trees
from tests.conftest import DATA, command

# Each toolkit's run in expected.json: our protocol, and whether the toolkit was given absence flags.
TOOLKITS = {
    "got10k_0.1.3": ("got10k", False),
    "lasot_matlab": ("matlab", True),
    "tnl2k_matlab": ("matlab", True),
    "mgit_toolkit": ("mgit", True),
    "mmtrack_tag_lasot": ("mmtrack_lasot", True),
    "mmtrack_tag_lasot_lang": ("mmtrack", True),
    "mmtrack_tag_otb_lang": ("mmtrack", False),
    "mmtrack_tag_tnl2k_lang": ("mmtrack", False),
    "pytracking": ("pytracking", True),
}


def scored(*arguments, status=0):
    return json.loads(command("evaluation score --json", *arguments, status=status).stdout)


def figures(row):
    return [row[metric] for metric in METRICS]


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("got10k", [40.4762, 60, None]),
        ("matlab", [38.0952, 80, 60]),
        ("mgit", [27.7228, 37.5, 37.5]),
        ("mmtrack_lasot", [38.0952, 60, 50]),
        ("mmtrack", [38.0952, 60, 70]),
        ("pytracking", [38.0952, 60, 60]),
    ],
)
def test_the_edge_sequence_tells_the_protocols_apart(protocol, expected):
    truth = Truth(read_boxes(DATA / "edge/truth.txt"), np.loadtxt(DATA / "edge/absent.txt") > 0, None, (3840, 2160))
    result = Score(
        None, PROTOCOLS[protocol], [curves(read_boxes(DATA / "edge/result.txt"), truth, PROTOCOLS[protocol])]
    )
    assert list(map(result.mean, METRICS)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("number", range(20))
def test_the_toolkits_own_scores(scoring, number):
    expected = json.loads((scoring / "expected.json").read_text())["computed"][number]
    folder, (protocol, flagged) = scoring / expected["benchmark"], TOOLKITS[expected["protocol"]]
    truths = {}
    for name in (scoring / expected["sequence_list"]).read_text().split():
        boxes, flags = read_boxes(folder / f"gt/{name}.txt"), folder / f"absent/{name}.txt"
        absent = (
            np.array(flags.read_text().replace(",", " ").split()[: len(boxes)]) == "1"
            if flagged and flags.exists()
            else None
        )
        truths[name] = Truth(boxes, absent, None, (3840, 2160))
    results = folder / ("gt" if expected["tracker"] == "GT_AS_PREDICTION" else f"results/{expected['tracker']}")
    ours = score(
        Results("", results, {name: [results / f"{name}.txt"] for name in truths}), truths, PROTOCOLS[protocol], []
    )
    assert list(map(ours.mean, METRICS)) == pytest.approx([expected.get(metric) for metric in METRICS], abs=1e-3)
    if "p_norm_curve_mean" in expected:
        assert ours.curve("p_norm").mean() == pytest.approx(expected["p_norm_curve_mean"], abs=1e-3)


@pytest.mark.parametrize(
    ("root", "results", "options", "expected"),
    [
        ("LaSOT", "lasot/results", [], ["matlab", 280, 57.0818, 56.9017, 65.1831]),
        ("LaSOT", "lasot/results/DiMP50", ["--protocol", "mmtrack"], ["mmtrack", 280, 57.0818, 56.9011, 67.8041]),
        ("OTB_sentences", "otb100/results/SiamBAN", [], ["pytracking", 48, 69.1852, 89.8765, 85.6718]),
        ("TNL2K", "tnl2k/gt", [], ["matlab", 700, 84.6642, 91.7169, 91.7169]),
    ],
)
def test_the_command_on_real_files(annotations, scoring, root, results, options, expected):
    (row,) = scored(annotations / root, scoring / results, *options)
    assert [row["protocol"], row["sequences"], *figures(row)] == pytest.approx(expected, abs=1e-3)


box = st.tuples(st.integers(1, 99), st.integers(1, 99), st.integers(2, 50), st.integers(2, 50))


@given(st.lists(st.tuples(box, box), min_size=1, max_size=8), st.sampled_from(list(PROTOCOLS.values())))
def test_curves_are_monotonic_and_the_truth_scores_best(pairs, protocol):
    predicted, true = np.array(pairs, float).transpose(1, 0, 2)
    perfect = curves(true, Truth(true), protocol)
    for metric, curve in curves(predicted, Truth(true), protocol).items():
        assert (np.diff(curve) * (-1 if metric == "auc" else 1) >= 0).all() and (curve <= perfect[metric]).all()
    assert perfect["auc"].mean() == pytest.approx(protocol.overlap_steps / (protocol.overlap_steps + 1))


def test_twins_spellings_and_tiger1s_skipped_frames():
    spellings = {"Jogging-1": "jogging.1", "Skating2-2": "Skating3", "Human4": "Human4_2", "Tiger1": "tiger1"}
    for name, spelling in spellings.items():
        trees.otb(name=name, count=354, numbers=[])
        lines = Path(f"OTB/OTB_videos/{name}/groundtruth_rect.txt").read_text().replace(",", "\t").splitlines(True)
        trees.write(f"tracker/otb_lang/{spelling}.txt", "".join(lines[5 * (name == "Tiger1") :]))
        trees.write(f"tracker/otb_lang/{spelling}_time.txt", "0.1\n")
    (row,) = scored("OTB", "tracker")
    assert (row["name"], row["sequences"], figures(row)) == ("tracker", 4, pytest.approx([100 * 20 / 21, 100, 100]))


def test_a_missing_short_or_unusable_result_is_named_and_nothing_averaged():
    for name in ("Biker", "Man", "Dog"):
        trees.otb(name=name)
        trees.boxes(f"good/{name}.txt", 3)
    trees.boxes("bad/Biker.txt", 2)
    trees.boxes("bad/Dog.txt", 3, rows={1: "nan,nan,nan,nan"})
    result = command("evaluation score OTB good bad --json", status=1)
    assert [row["name"] for row in json.loads(result.stdout)] == ["good"]
    for expected in ("Biker.txt: 2 boxes for 3 frames", "Man.txt: not found", "Dog.txt: box 2 is NaN"):
        assert expected in result.stderr


def test_mgit_with_repeats_cuts_and_the_frames_edge():
    trees.mgit(absent=[1])
    trees.write("MGIT/attribute/shotcut/005.txt", trees.flags(6, [2], "\n"))
    trees.boxes("T/val/T_005_1.txt", 6, rows={1: "0,0,1,1", 2: "0,0,1,1"})
    trees.boxes("T/val/T_005_2.txt", 6, rows={3: "200,5,30,20", 4: "5,5,30,9999"})
    (row,) = scored("MGIT", "T", "--split", "val")
    assert (row["protocol"], row["p"], row["p_norm"]) == ("mgit", 87.5, 75)
    shutil.rmtree("MGIT/data")
    assert "--frame-size" in command("evaluation score MGIT T --split val", status=2).stderr
    assert scored("MGIT", "T", "--split", "val", "--frame-size", "320x48") == [row]


def test_several_folders_give_the_papers_table():
    folders = {"dense_concise": 5, "official": 9, "$a_&|<b>": 9}
    for number, name in enumerate(("Biker", "Man", "Dog")):
        trees.otb(name=name)
        for folder, y in folders.items():
            trees.boxes(f"results/{folder}/{name}.txt", 3, y=y + number * (y > 5))
    printed = command("evaluation score OTB results").stdout
    assert "dense_concise (oracle-assisted)" in printed and "3 of 48 sequences; protocol: pytracking" in printed
    official, dense, other = json.loads(Path("scores/scores.json").read_text())
    gap = dense["difference"]["auc"]
    assert 0 < gap["low"] < gap["mean"] < gap["high"] and gap["mean"] == pytest.approx(dense["auc"] - official["auc"])
    assert other["difference"]["auc"] == {"mean": 0, "low": 0, "high": 0}
    assert r"\$a\_\&" in Path("scores/scores.tex").read_text() and "<b>" not in Path("scores/scores.md").read_text()
    assert [Image.open(f"scores/{name}.png").format for name in ("success", "precision")] == ["PNG"] * 2
