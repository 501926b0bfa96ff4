import html
import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from builders.common.markup import markdown
from cards.lengths import Lengths, _tokenizer
from tests import trees
from tests.conftest import command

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
