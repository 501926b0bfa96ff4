import re
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from builders.media.geometry import Rect
from generate.compose import wording
from generate.compose.claims import Claim, claims, without_repeats
from generate.compose.colours import impossible_colours, missing_colours
from generate.compose.composer import Composer
from generate.compose.placement import Placement
from generate.nouns import nouns, subject
from generate.target import Name, Reply, Target


def reply(text):
    return Reply(text, False, tuple((word.end(), 0.9) for word in re.finditer(r"\w+", text)))


def said(topic, verb, text):
    return list(claims(topic, verb, reply(text)))


@pytest.mark.parametrize(
    ("line", "words", "names"),
    [
        ("A black and white dog is running.", "a black and white dog", ["dog"]),
        ("A tall building with windows.", "a tall building", ["building"]),
        ("a car parked on a road", "a car", ["car"]),
        ("a rock beside a rabbit", "a rock", ["rock"]),
        ("A bird above the sea.", "a bird", ["bird"]),
        ("A close up of a pick up truck from behind.", "a pick up truck", ["pick up truck"]),
        ("a person kicking a ball", "a person", ["person"]),
        ("In the image, there is a large, round rock on a hill.", "a large , round rock", ["rock"]),
        ("A black and white photo of a tennis player.", "a tennis player", ["tennis player"]),
        ("A white bowl of broccoli.", "a white bowl of broccoli", ["bowl", "broccoli"]),
        ("An orange.", "an orange", ["orange"]),
        ("a piece of food", "a piece of food", []),
        ("", "", []),
    ],
)
def test_what_a_line_is_about(line, words, names):
    assert (" ".join(subject(line)), nouns(line)) == (words, names)


@pytest.mark.parametrize(
    ("verb", "text", "expected"),
    [
        ("has", " long, flowing hair and is wearing a hat.", ["has long, flowing hair", "is wearing a hat"]),
        ("has", " a sleek, modern design with an elegant grille.", ["has an elegant grille"]),
        ("has", " a prominent antenna, a hood, and a door.", ["has an antenna", "has a hood"]),
        ("is", " driving on a road, possibly in a city.", ["is driving on a road"]),
        ("is", " covered with a net.", []),
        ("is", " positioned on the left side of the image.", []),
        ("is", " a large animal with stripes.", ["has stripes"]),
        ("has", ' the word "STOP".', []),
        ("is", " lying on a bed and resting its", []),
    ],
)
def test_only_whole_clauses_about_the_target_become_claims(verb, text, expected):
    assert [f"{each.verb} {each.phrase}" for each in said("look", verb, text)] == expected


def test_a_matter_is_spoken_of_once():
    found = [
        *said("color", "is", " wearing a blue shirt."),
        *said("action", "is", " walking on a road."),
        *said("feature", "has", " short, dark hair."),
        *said("look", "has", " short, dark hair and a beard."),
        *said("look", "is", " wearing a blue shirt and shorts."),
        *said("place", "is", " in a parking lot."),
    ]
    kept = without_repeats(found, "man")
    phrases = ["wearing a blue shirt and shorts", "walking on a road", "short, dark hair and a beard"]
    assert [each.phrase for each in kept] == phrases


def test_the_name_and_a_colour_are_not_said_again():
    found = [
        *said("color", "is", " golden retriever."),
        *said("color", "is", " red and white."),
        *said("feature", "has", " a red and white pattern."),
        *said("action", "is", " wet."),
        *said("look", "is", " wet and muddy."),
    ]
    assert [each.phrase for each in without_repeats(found, "retriever dog")] == ["red and white", "wet"]


def test_a_place_gets_a_verb_of_its_own():
    found = [*said("look", "is", " wearing a green shirt."), *said("place", "is", " on a track.")]
    text = wording.sentences(Name("man", 1), found, Placement.of(Rect(10, 40, 30, 60), (100, 100), None), Random(0))
    assert text.endswith("He is wearing a green shirt and is on a track.")


def test_a_doubted_claim_is_not_rescued_unless_it_is_a_colour():
    fits = {"dog": 0.1, "white dog": 0.2, "dog with a hat": 0.2, "dog with a tail": 0.1, "dog with wings": 0.0}
    matcher = SimpleNamespace(photos=lambda phrases: np.array([[fits[each]] for each in phrases]))
    composer = Composer(None, matcher, SimpleNamespace(compose=SimpleNamespace(min_support=-1.35)))
    target = Target(Image.new("RGB", (99, 99), "ivory"), Rect(0, 0, 99, 99), name=Name("dog", 1), look=np.ones(1))
    features = [Claim("look", "has", *each) for each in (("a hat", 2), ("a tail", 1), ("wings", 0.5))]
    kept = composer._supported(target, [Claim("color", "is", "white", 2), *features])
    assert [each.phrase for each in kept] == ["white", "a tail"]


def test_a_neighbours_colour_is_not_the_targets():
    image = Image.new("RGB", (100, 100), "green")
    ImageDraw.Draw(image).ellipse((24, 24, 56, 56), "red")
    assert {"red", "green"} & missing_colours(image, Rect(18, 18, 62, 62)) == {"green"}
    assert not impossible_colours(image, Rect(0, 0, 50, 50))
    assert "brown" in impossible_colours(image.convert("L").convert("RGB"), Rect(0, 0, 50, 50))


def test_the_papers_concise_form_and_a_part():
    left = Placement.of(Rect(10, 40, 30, 60), (100, 100), None)
    assert wording.phrase(Name("car", 1), said("color", "is", " white."), left) == "a white car on the left"
    face = wording.phrase(Name("man", 1, "face"), said("feature", "has", " a beard."), left)
    assert face == "the face of a man with a beard on the left"
    skis = wording.sentences(Name("skis", 1), said("place", "is", " on the snow."), left, Random(0))
    assert re.fullmatch(r"Skis (are|appear) .*\. They are on the snow\.", skis)


corner = st.integers(0, 180)
CLAIMS = [
    Claim("color", "is", "black and white", 0),
    Claim("action", "is", "running on the grass", 0),
    Claim("feature", "has", "a long tail", 0),
    Claim("look", "has", "two very long and very pointed furry ears", 0),
]


@given(corner, corner, corner, st.sets(st.sampled_from(CLAIMS)), st.integers())
def test_any_wording_is_about_the_target_and_true_to_its_boxes(x, y, earlier_x, chosen, seed):
    kept = [each for each in CLAIMS if each in chosen]
    placement = Placement.of(Rect(x, y, x + 20, y + 20), (200, 200), Rect(earlier_x, y, earlier_x + 20, y + 20))
    concise = wording.phrase(Name("dog", 1), kept, placement)
    detailed = wording.sentences(Name("dog", 1), kept, placement, Random(seed))
    assert nouns(concise) == nouns(detailed) == ["dog"] and len(concise.split()) <= 12
    assert all(detailed.count(each.phrase) == 1 for each in kept) and detailed.endswith(".")
    assert ("left" in concise) == (x + 10 < 80) and ("right" in concise) == (x + 10 > 120)
    assert ("to the left" in detailed) == (x <= earlier_x - 6) and ("to the right" in detailed) == (x >= earlier_x + 6)
