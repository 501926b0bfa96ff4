import pickle
from collections import Counter

import numpy as np
import pytest

import builders
from tests import trees
from tests.conftest import command, finished, python
from tests.stand_ins import GENERATE

ABSENT = [0, 4, 5, 6, 7, 8]


@pytest.fixture
def pairs(models):
    trees.lasot(name="airplane-10", count=12, occluded=ABSENT)
    command(GENERATE, "LaSOT")
    return lambda **options: builders.pairs("dtllm-vlt", "lasot", **{"frames": "LaSOT", "length": 200} | options)


def as_numbers(sample):
    return {
        "frames": np.array([trees.number_of(sample[role]) for role in ("template", "search")]),
        "text": sample["text"],
    }


@pytest.mark.parametrize("role", ["search", "template"])
def test_frames_boxes_and_text_belong_together(pairs, role):
    samples = list(pairs(weights={"official": 1, "dense_concise": 3, "initial_concise": 0}, max_gap=2, text_of=role))
    for sample in samples:
        template, search = sample["template_frame"], sample["search_frame"]
        assert not {template, search} & set(ABSENT) and (0 < search - template <= 2 or (template, search) == (3, 9))
        assert as_numbers(sample)["frames"].tolist() == [template + 1, search + 1]
        assert sample["search_box"].tolist() == [search, 4, 30, 20] and sample["template_box"][0] == template
        keyframe = max(frame for frame in (1, 2, 10) if frame <= sample[f"{role}_frame"])
        assert sample["text"] == {"official": "official words on airplane-10"}.get(
            sample["granularity"], f"image {keyframe + 1}"
        )
    assert 130 < Counter(sample["granularity"] for sample in samples)["dense_concise"] < 170


def test_workers_give_the_samples_of_each_epoch(pairs):
    from torch.utils.data import DataLoader

    samples = pairs(length=16, transform=as_numbers)
    loader, epochs = DataLoader(samples, batch_size=4, num_workers=2, persistent_workers=True), []
    for epoch in (0, 1, 0):
        samples.set_epoch(epoch)
        epochs.append([frames for batch in loader for frames in batch["frames"].tolist()])
        assert epochs[-1] == [each["frames"].tolist() for each in pickle.loads(pickle.dumps(samples))]
    assert epochs[0] == epochs[2] != epochs[1]


def test_a_video_and_no_torch(models):
    trees.video("own/train/a.mp4", 30)
    trees.write("own/train/a.csv", "frame,x,y,w,h\n3,1,5,30,20\n25,9,5,30,20\n")
    command(GENERATE, "own", "--benchmark", "pets")
    code = "import builders, sys; s = builders.pairs('dtllm-vlt', 'pets', frames='own')[0]"
    assert (
        finished(python("-c", f"{code}; print(s['search_frame'], s['search'].size, 'torch' in sys.modules)"))
        == "25 (320, 48) False\n"
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": {"dense": 1}}, "Choose from"),
        ({"weights": {"official": -1}}, "0 or more"),
        ({"split": "test"}, "lasot train"),
    ],
)
def test_mistakes_are_named(pairs, options, cause):
    with pytest.raises(builders.Refusal, match=cause):
        pairs(**options)
