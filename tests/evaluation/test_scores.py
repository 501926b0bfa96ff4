import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from builders.benchmarks.boxes import read_boxes
from evaluation.attributes import attributes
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


def test_attribute_scores_on_real_results(annotations, scoring):
    """The expected figures are from pytracking's own code."""
    (row,) = scored(annotations / "LaSOT", scoring / "lasot/results", "--protocol", "pytracking")
    assert list(row["attributes"])[:3] == ["IV", "POC", "DEF"] and len(row["per_sequence"]) == 280
    assert {code: round(row["attributes"][code]["auc"], 2) for code in EXPECTED} == EXPECTED
    assert np.mean([each["auc"] for each in row["per_sequence"].values()]) == pytest.approx(row["auc"])


EXPECTED = {"IV": 57.29, "POC": 53.7, "CM": 61.39, "FOC": 50.12, "FM": 45.38, "ARC": 55.67}


def test_tables_by_attribute_and_by_sequence_and_of_several_benchmarks():
    for name, y in {"Biker": 9, "Man": 5}.items():
        trees.otb(name=name)
        trees.boxes(f"results/T/otb99_test/official/{name}.txt", 3, y=y)
        trees.boxes(f"results/T/otb99_test/dense_concise/{name}.txt", 3, y=14 - y)
    trees.lasot()
    trees.boxes("results/T/lasot_test/official/airplane-1.txt", 3)
    printed = command("evaluation table OTB LaSOT --results results").stdout
    assert re.search(r"T/official +85.7 +\S+ +100.0 +95.2", printed) and re.search(r"oracle-assisted.* n/a", printed)
    assert r"\multicolumn{3}{c}{lasot}" in Path("scores/scores.tex").read_text()
    assert "Biker +19.0 | Man -19.0" in Path("scores/otb99/helped_and_hurt.md").read_text()
    assert "| 1 | 76.2 | 95.2 (+19.0) |" in Path("scores/otb99/attributes.md").read_text()
    assert Image.open("scores/otb99/attributes.png").format == "PNG"
    assert [each.code for each in attributes("otb99", ["Man"])] == ["IV"] and attributes("pets", ["Man"]) == []


def test_got10ks_scores_are_its_toolkits():
    from got10k.experiments import ExperimentGOT10k

    draw, names = np.random.default_rng(0), [f"GOT-10k_Val_00000{n}" for n in (1, 2, 3)]
    trees.write("got/val/list.txt", "\n".join(names))
    for name, length in zip(names, (6, 15, 40), strict=True):
        true, cover = draw.uniform([-20, -5, 20, 20], [310, 40, 60, 40], (length, 4)), draw.integers(0, 4, length)
        trees.images(folder := Path("got/val", name), range(1, length + 1), "{:08d}.jpg")
        np.savetxt(folder / "groundtruth.txt", true, delimiter=",")
        for kind, labels in {"cover": cover, "absence": cover == 1, "cut_by_image": 0 * cover}.items():
            np.savetxt(folder / f"{kind}.label", labels, "%d")
        trees.write(folder / "meta_info.ini", "[METAINFO]\nresolution: (320, 48)")
        for repeat in range(1, 3 + (length > 10)):
            path = trees.write(f"results/GOT-10k/T/{name}/{name}_00{repeat}.txt", "")
            np.savetxt(path, true + draw.normal(0, 3, true.shape), delimiter=",")
        trees.write(f"results/GOT-10k/T/{name}/{name}_time.txt", "1\n1\n")
    toolkit = ExperimentGOT10k("got", "val")
    toolkit.plot_curves = lambda *_: None
    theirs = toolkit.report(["T"])["T"]["overall"]
    (row,) = scored("got", "results", "--split", "val")
    expected = [theirs["ao"], theirs["sr"], theirs["succ_curve"][75]]
    assert [row[name] / 100 for name in ("ao", "sr_50", "sr_75")] == pytest.approx(expected) and 0 < expected[2] < 1


def test_names_and_lengths_as_toolkits_have_them():
    trees.otb(name="David", count=471, numbers=[], split="train")
    whole = "9,9,9,9\n" * 299 + Path("OTB/OTB_videos/David/groundtruth_rect.txt").read_text()
    trees.write("a/otb_David.txt", whole)
    trees.write("b/David/David_001.txt", "\n".join(["1", *whole.splitlines()[300:]]))
    trees.write("b/time/David.txt", "0.1\n")
    trees.lasot(name="paddle-1", count=2)
    for name in ("full_occlusion.txt", "out_of_view.txt"):
        trees.write(f"LaSOT/paddle/paddle-1/{name}", trees.flags(2703))
    trees.boxes("LaSOT/paddle/paddle-1/groundtruth.txt", 2703)
    trees.boxes("c/paddle-1.txt", 2500)
    rows = scored("OTB", "a", "b", "--split", "train") + scored("LaSOT", "c")
    assert [row["auc"] for row in rows] == pytest.approx([100 * 20 / 21] * 3)


def test_results_in_corners_are_not_scored():
    trees.otb()
    trees.write("a/Biker.txt", "1,5,31,25\n" * 3)
    assert "corners" in command("evaluation score OTB a", status=1).stderr
    trees.write("a/Biker.txt", "x1,y1,x2,y2\n1,5,31,25\n2,5,32,25\n3,5,33,25\n")
    assert scored("OTB", "a")[0]["p"] == 100


def test_mgits_toolkit_reads_nan_as_the_whole_frame():
    truth = Truth(np.array([[0.0, 0, 320, 48]]), frame_size=(320, 48))
    assert curves(np.full((1, 4), np.nan), truth, PROTOCOLS["mgit"])["auc"][99] == 1


def test_a_dense_folder_is_always_marked_and_never_the_baseline():
    trees.otb()
    folders = ["train_official_test_dense_concise", "official_ckpt/dense", "dense_ckpt/official"]
    for folder in folders:
        trees.boxes(f"{folder}/Biker.txt", 3)
    marks = {row["name"]: (row["oracle_assisted"], row.get("baseline")) for row in scored("OTB", *folders)}
    assert marks == {"official": (False, None), "dense": (True, "official"), folders[0]: (True, "official")}


def test_sparse_truth_is_scored_where_it_is_annotated():
    trees.images("own/a", range(9))
    trees.write("own/a.csv", "frame,x,y,w,h\n2,3,5,30,20\n6,7,5,30,20\n")
    trees.boxes("T/a.txt", 9)
    assert scored("own", "T", "--benchmark", "pets")[0]["p"] == 100
