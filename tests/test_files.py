import pytest

from nnspec.files import Source

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *((words, encoding) for words in ("é", "€5", "“x”", "Иван") for encoding in UNICODE),
        *((words, "cp1252") for words in ("Zürich", "José García", "20 °C", "Århus", "café", "à", "Ibáñez", "5\xa0€")),
        *((words, "cp1251") for words in ("Иван Петров", "Уфа", "нет")),
    ],
)
@pytest.mark.parametrize("template", ["a,b,n\n1,2,{}\n", "{};b\n1;22\n"])
def test_short_text_is_decoded_as_it_was_saved(template, words, encoding):
    text = template.format(words)
    assert Source(text.encode(encoding), "short").text() == text
