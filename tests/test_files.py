import pytest

from nnspec.files import Source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("word", ["é", "€5", "Zürich", "½", "“x”", "°C"])
@pytest.mark.parametrize("template", ["a,b,n\n1,2,{}\n", "{};b\n1;22\n"])
def test_short_text_is_decoded_as_it_was_saved(template, word, encoding):
    text = template.format(word)
    assert Source(text.encode(encoding), "short").text() == text
