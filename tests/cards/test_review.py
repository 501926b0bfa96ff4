import io
import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests import trees
from tests.conftest import command
from tests.generate.test_command import rows
from tests.stand_ins import GENERATE

MARKUP = '</script><img src=x onerror="document.title=1"><b>{{ 7*7 }}</b>'


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def reviewer(browser):
    """Each call is another person's browser."""
    errors, pages = [], []

    def new():
        pages.append(page := browser.new_page())
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: errors.append(error))
        return page

    yield new
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture
def page(reviewer):
    return reviewer()


def show(page, *options):
    command("cards review", *options)
    page.goto(Path("review.html").absolute().as_uri())


@pytest.fixture
def planes(models, page):
    """airplane-9 has the keyframes 0, 2, 4 and 6, and both texts of 2 and 4 are flagged."""
    trees.lasot(count=1)
    trees.write(trees.lasot(name="airplane-9", count=7) / "nlp.txt", MARKUP)
    command(GENERATE.replace("--no-checks", "--no-retry"), "LaSOT")
    show(page)
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def edit(page, words):
    press(page, "e Control+a")
    page.keyboard.type(f"{words}\n")


def build(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("corrections.json")
    return command("hub build --corrections corrections.json").stderr


def published(style="concise"):
    return [row["text"] for row in rows()[f"lasot_dense_{style}", "test"] if row["sequence"] == "airplane-9"]


def verdicts(page):
    return page.locator(".verdict").all_inner_texts()


def test_markup_stays_text_and_the_place_and_a_draft_outlast_a_reload(planes):
    page = planes
    assert page.inner_text("#name") == "airplane-9" and MARKUP in page.inner_text("#summary")  # worst first
    page.select_option("#filter", "off_target")
    press(page, "Escape ArrowRight e Control+a")
    page.keyboard.type(f"a plane {MARKUP}")
    page.reload()
    assert (page.input_value("#filter"), page.input_value("#draft")) == ("off_target", f"a plane {MARKUP}")
    press(page, "Enter")
    assert page.locator("main b").count() == 0 and page.title() != "1"
    build(page)
    assert published()[2] == f"a plane {MARKUP}"


def test_two_reviewers_keep_each_others_work(planes, reviewer):
    first, second = planes, reviewer()
    edit(first, "first's")
    build(first)
    show(second)
    edit(second, "second's")
    press(second, "ArrowRight")
    edit(second, "second's too")
    build(second)
    show(first)
    press(first, "e x Escape ArrowRight e y Escape ArrowRight a")
    assert "conflicting" not in build(first)
    assert published() == ["second's", "second's too", "image 5", "image 7"]
    assert [row["flags"] for row in rows()["lasot_dense_concise", "test"]][3] == ""


def test_undo_takes_back_the_last_action_wherever_it_was(planes):
    page = planes
    press(page, "ArrowRight")
    edit(page, "typed")
    press(page, "r u ArrowRight a ArrowRight r ArrowLeft u")
    assert verdicts(page) == ["edited", "accepted"] and "typed" in page.inner_text("#keyframes")
    build(page)
    show(page)
    press(page, "u u")  # also after they were built
    build(page)
    assert verdicts(page) == [] and published() == ["image 1", "image 3", "image 5", "image 7"]


def test_keys_after_a_click_outside_the_editor_are_typing(planes):
    press(planes, "e End")
    planes.mouse.click(5, 400)
    planes.keyboard.type(" rare\n")
    assert verdicts(planes) == ["edited"] and "image 1 rare" in planes.inner_text("#keyframes")


def test_an_empty_or_unchanged_edit_is_no_verdict(planes):
    press(planes, "e Control+a Delete Enter")
    assert "cannot be empty" in planes.inner_text("#fault")
    press(planes, "Escape e x Backspace Enter")
    assert verdicts(planes) == [] and "Nothing was changed" in planes.inner_text("#message")


@pytest.mark.parametrize("footage", ["images", "video"])
def test_a_target_is_shown_large_and_in_its_own_colour(models, page, footage):
    trees.images("own/a", [7]) if footage == "images" else trees.video("own/a.mp4", 1, first=7)
    trees.write("own/a.txt", "100,20,8,8")
    command(GENERATE, "own", "--benchmark", "pets")
    show(page)
    colour = pytest.approx(trees.picture(7).getpixel((0, 0)), abs=8)
    small = Image.open(next(each for each in Path("review-frames").rglob("*.jpg") if "whole" not in each.name))
    assert small.getpixel((288 + 81, 81)) == colour
    page.click("article img")
    large = Image.open(io.BytesIO(page.locator("#panes canvas").nth(1).screenshot())).convert("RGB")
    assert large.height > 500 and large.getpixel((large.width // 2, large.height // 2)) == colour


def test_search_marks_and_counts_whole_words(planes):
    page = planes
    edit(page, "a man, and a Man")
    press(page, "ArrowRight")
    edit(page, "a performance by many")
    page.keyboard.type("/man\n")
    assert page.locator("mark").all_inner_texts() == ["man", "Man"] and page.locator("article").count() == 1
    assert "1 text in 1 sequence" in page.inner_text("#status")
    page.fill("#search", "(")
    assert page.inner_text("#name") == "Nothing matches"


def test_a_filter_by_flag_judges_the_flagged_text_and_shrinks(planes):
    page = planes
    press(page, "ArrowRight a")  # so that the keyframe's first text has no flag left
    page.select_option("#filter", "off_target")
    assert "3 texts" in page.inner_text("#status")
    press(page, "Escape r")
    assert "2 texts" in page.inner_text("#status") and page.locator("article h3").all_inner_texts() == ["Frame 4"]
    build(page)
    assert (len(published()), len(published("detailed"))) == (4, 3)


def test_long_lists_are_whole_and_a_double_click_is_one_verdict(models, page):
    for number in range(70):
        trees.images(f"own/s{number}", range(160 if number == 0 else 1))
        trees.write(f"own/s{number}.txt", "1,5,4,4\n" * (160 if number == 0 else 1))
    command(GENERATE, "own", "--benchmark", "pets")
    show(page)
    assert (page.locator("nav button").count(), page.locator("article").count()) == (70, 80)
    page.select_option("#filter", "small_target")
    page.locator("article").nth(75).get_by_text("reject").first.dblclick()
    assert "Reviewed: 1" in page.inner_text("#status") and page.evaluate("main.scrollTop") > 1000


def test_rejecting_a_first_frame_warns(planes):
    press(planes, "r")
    assert "no initial text" in planes.inner_text("#message") and "no first text" in build(planes)


def test_a_name_is_corrected_once_for_the_whole_sequence(planes):
    edit(planes, "An image, not imagery")
    press(planes, "n")
    planes.keyboard.type("image")
    press(planes, "Tab")
    planes.keyboard.type("plane $&\n")
    build(planes)
    assert (
        published()[:2] == ["A plane $&, not imagery", "plane $& 3"] and "It is plane $& 1" in published("detailed")[0]
    )
    press(planes, "u")
    assert verdicts(planes) == ["edited"]


def test_a_saved_file_is_loaded_in_another_browser_and_the_legend_explains_flags(planes, reviewer):
    press(planes, "ArrowRight r")
    with planes.expect_download() as download:
        planes.click("#save")
    show(other := reviewer())
    other.set_input_files("#file", trees.write("wrong.json", "[1]"))
    other.get_by_text("not a corrections file").wait_for()
    other.set_input_files("#file", download.value.path())
    other.get_by_text("Loaded 1 verdict.").wait_for()
    press(other, "?")
    assert verdicts(other) == ["rejected"] and "does not fit the target" in other.inner_text("#legend")


def test_runs_side_by_side(planes):
    command(GENERATE.replace("--every 2", "--every 4"), "LaSOT", "--out", "rival")
    show(planes, "--run", "dtllm-vlt-run", "--run", "rival-run")
    ours, theirs = planes.locator("article").nth(1).locator("section").all_inner_texts()
    assert "image 3" in ours and "rival-run" in theirs and "from frame 0" in theirs and "reject" not in theirs


def test_unsaved_verdicts_belong_to_the_run_and_not_to_its_path(models, page):
    def reviewed(run):
        command("cards review --run", run)
        page.goto(Path("review.html").absolute().as_uri())
        return page.inner_text("#status").rpartition(" ")[2]

    command(GENERATE, trees.otb())
    assert reviewed("dtllm-vlt-run") == "0"
    page.keyboard.press("r")
    shutil.move("dtllm-vlt-run", "moved")
    command(GENERATE, "OTB", "--overwrite")
    assert (reviewed("dtllm-vlt-run"), reviewed("moved")) == ("0", "1")

    # A verdict that a page of format 1 left in the browser.
    place = {"benchmark": "otb99", "split": "test", "sequence": "Biker", "frame": 2, "style": "concise"}
    older = json.dumps(place | {"original": "image 3", "verdict": "edit", "text": "a biker"})
    page.evaluate("older => localStorage.setItem(`dtllm-vlt ${data.format1Run} x`, older)", older)
    assert reviewed("moved") == "2"
    with page.expect_download() as download:
        page.click("#save")
    command("hub build --run moved --out out --corrections", download.value.path())
    assert [row["text"] for row in rows("out")["otb99_dense_concise", "test"]] == ["a biker"]


def test_the_page_is_never_put_over_other_files_or_into_a_dataset(models):
    command(GENERATE, trees.otb())
    assert "not a review page" in command("cards review --out", trees.write("mine.html", "mine"), status=2).stderr
    assert "holds frames" in command("cards review --out dtllm-vlt/review.html", status=2).stderr


def test_missing_frames_cost_only_pictures(models):
    command(GENERATE, trees.otb())
    shutil.move("OTB", "moved")
    assert "--frames" in command("cards review").stderr
    command("cards review --frames moved")
    assert len(list(Path("review-frames").rglob("*.jpg"))) == 2
