import html
import json
import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from builders.common.markup import markdown
from builders.store.recipe import ModelId, Recipe
from cards import provenance
from cards.lengths import Lengths, _tokenizer
from generate.models.sources import identify
from generate.presets import preset
from tests import trees
from tests.conftest import command
from tests.stand_ins import GENERATE

HOSTILE = (
    '<script>alert(1)</script> | **bold** _x_ [a](http://b.c) ![i](j) `code` $x$ {{ 7*7 }} load_dataset("dtllm-vlt"'
)
render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
markup = st.lists(st.sampled_from([*"*_`~<>[]()|\\&#!$;:-+.=\n a1", "&amp;", "http://", "www."])).map("".join)


@given(markup | st.just(HOSTILE))
def test_any_text_stays_text_in_a_table_cell(text):
    (cell,) = re.findall("<td>(.*)</td>", render(f"| head |\n|---|\n| {markdown(text)} |"))
    assert "<" not in cell and html.unescape(cell) == " ".join(text.split())
    assert not re.search(r"://|www\.|\$", markdown(text))


def test_ordinary_text_stays_readable_in_the_source():
    assert markdown("The man's T-shirt, by owner/model-2.1_b.") == "The man's T-shirt, by owner/model-2.1_b."
    assert markdown(line := "Hurt (oracle-assisted) most: Man -6.1; Biker +2") == line


@given(st.lists(st.text(st.sampled_from("abé ,.'-7中"), max_size=30).filter(str.split), min_size=1, max_size=4))
def test_token_counts_are_the_tokenizers(texts):
    assert sorted(Lengths.of(texts).in_tokens.elements()) == sorted(len(_tokenizer().encode(text)) for text in texts)


def test_words_and_limits():
    lengths = Lengths.of(["A dog, a DOG.", "snowboarding " * 8])
    assert (lengths.total_words, dict(lengths.words)) == (12, {"a": 2, "dog": 2, "snowboarding": 8})
    assert (lengths.share_over(7), lengths.share_over(16), lengths.share_over(38)) == (1, 0.5, 0)


def test_the_pages_show_the_data_as_text():
    trees.tnl2k("root/test/a *b* & <c>", sentence=HOSTILE)
    command("builders import root")
    command("hub build")
    for name in ("README.md", "benchmarks/tnl2k.md"):
        page = render(Path("dtllm-vlt", name).read_text().rpartition("\n---\n")[2])
        assert "<script" not in page and HOSTILE in html.unescape(page) and "a *b* & <c>" in html.unescape(page)
        assert "1 of 700" in page and "<p>|" not in page
        for link in re.findall(r'(?:href|src)="(?!http)(.*?)"', page):
            assert (Path("dtllm-vlt", name).parent / link).exists()


def card():
    return Path("dtllm-vlt/README.md").read_text()


def test_the_card_says_what_there_is_and_counts_each_text_once(models):
    trees.lasot()
    trees.lasot(name="airplane-9")
    command("builders import LaSOT")
    command("hub build")
    assert "only the benchmarks' own text" in card() and "Dense concise |" not in card()
    command(GENERATE, "LaSOT", "--sequences", "airplane-1")
    assert "\n6 texts" in card() and "Only 1 of the 2 videos" in card() and "1 for LaSOT" in card()
    assert json.loads(re.search("```json(.*?)```", card(), re.DOTALL)[1])["text"] == "image 1"
    assert "arxiv.org/abs/2405.12139" in card()


def test_an_owners_settings_and_edits_outlast_every_build(models):
    command(GENERATE, trees.otb())
    notes = trees.write("notes.md", "\ufeff## Our lab\r\n\r\nMade for a **course**.\r\n")
    command(
        "hub build --code https://example.org/lab/code --notes", notes, "--license", "CC BY 4.0", "--contact", "<b>"
    )
    edited = card().replace("pretty_name: DTLLM-VLT", "pretty_name: Ours").replace("## Words", "A remark.\n\n## Words")
    trees.write("dtllm-vlt/README.md", edited.replace("\n", "\r\n"))
    for root in (trees.lasot().parent.parent, "OTB"):
        command(GENERATE, root)
        kept = [
            "license: cc-by-4.0",
            "pretty_name: Ours",
            "git+https://example.org/lab/code",
            "a **course**",
            "A remark.",
        ]
        assert [card().count(each) for each in kept] == [1] * 5 and "<b>" not in card()
    command("hub build --license mit")
    assert "license: mit" in card() and "lasot_official" in card()
    assert "an address" in command("hub build --code", "https://a.b/c; rm x", status=2).stderr


def test_the_cards_command_pins_the_models():
    model = ModelId(id="lab/vlm", revision="a" * 40)
    words = provenance.command(
        "lasot", Recipe.model_validate(preset("plain") | {"segmenter": None, "describer": model})
    ).split()
    assert identify(words[words.index("--describer") + 1], None).model == model
