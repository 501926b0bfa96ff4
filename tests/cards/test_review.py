import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests import trees
from tests.conftest import command
from tests.generate.test_command import rows
from tests.stand_ins import GENERATE

MARKUP = '</script><img src=x onerror="document.title=1"><b>{{ 7*7 }}</b>'


@pytest.fixture
def page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def test_filter_edit_reload_and_save(models, page, load):
    trees.lasot(count=1)
    trees.write(trees.lasot(name="airplane-9", count=7) / "nlp.txt", MARKUP)
    command(GENERATE.replace("--no-checks", ""), "LaSOT")
    command("cards review")
    page.goto(Path("review.html").absolute().as_uri())
    assert page.inner_text("#name") == "airplane-9"  # worst first
    assert MARKUP in page.inner_text("#summary") and page.locator("main b").count() == 0
    page.wait_for_function("document.querySelector('article img').naturalWidth === 450")

    page.keyboard.type("/AIRPLANE-1\n")
    assert page.locator("nav button").count() == 1 and page.inner_text("#name") == "airplane-1"
    page.fill("#search", "")
    page.select_option("#filter", "off_target")
    assert page.locator("h3").all_inner_texts() == ["Frame 2", "Frame 4"]

    for key in ("Escape", "ArrowDown", "a", "ArrowRight", "r", "ArrowUp", "r", "u", "ArrowLeft", "e", "Control+a"):
        page.keyboard.press(key)
    page.keyboard.type(f"a plane {MARKUP}")
    page.reload()  # in mid-edit
    page.select_option("#filter", "reviewed")
    assert page.locator(".verdict").all_inner_texts() == ["edited", "accepted", "rejected"]
    assert page.locator("main b").count() == 0 and page.title() != "1"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("corrections.json")

    command("hub build --corrections corrections.json")
    concise, detailed = (load("dtllm-vlt", f"lasot_dense_{style}", split="test") for style in ("concise", "detailed"))
    assert (concise[2]["text"], concise[2]["source"], concise[3]["flags"]) == (
        f"a plane {MARKUP}",
        "corrected",
        ["off_target"],
    )
    assert (list(detailed["frame"]), detailed[2]["flags"]) == ([0, 0, 2, 6], [])

    command("cards review")  # another browser sees what the run keeps
    page.evaluate("localStorage.clear()")
    page.reload()
    assert "Reviewed: 3" in page.inner_text("#status")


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
