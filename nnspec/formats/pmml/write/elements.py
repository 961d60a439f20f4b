"""PMML's XML, as lines of text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from xml.sax.saxutils import quoteattr

from nnspec.core.columns import Label, label_text
from nnspec.diagnostics import quote
from nnspec.formats.pmml.transforms import Call, Expression, FieldRef
from nnspec.formats.pmml.write.stages import refusal

Xml = Iterable[str]
"""The lines of an element. They are made as they are needed, so that a large file is in memory only once."""
NUMBER = {"optype": "continuous", "dataType": "double"}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def element(tag: str, /, *children: Xml, **attributes: object) -> Xml:
    """Attributes that are None are left out."""
    start = tag + "".join(f" {key}={_attribute(value)}" for key, value in attributes.items() if value is not None)
    if children:
        yield f"<{start}>"
        yield from ("  " + line for child in children for line in child)
        yield f"</{tag}>"
    else:
        yield f"<{start}/>"


def _attribute(value: object) -> str:
    if NOT_XML.search(text := label_text(value)):
        raise refusal(f"the name or label {quote(text)}, because XML forbids one of its characters")
    return quoteattr(text)


def formula(x: Expression) -> Xml:
    if isinstance(x, Call):
        return element("Apply", *map(formula, x.operands), function=x.function)
    if isinstance(x, FieldRef):
        return element("FieldRef", field=x.name)
    return [f'<Constant dataType="double">{x}</Constant>']


def unused_name(name: str, taken: set[str]) -> str:
    """A name for a new field, which is then taken too. All fields of a file share one set of names."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def label_type(labels: Sequence[Label]) -> dict[str, str]:
    if all(type(label) is bool for label in labels):
        return {"optype": "categorical", "dataType": "boolean"}
    whole = all(type(label) is int and abs(label) < 2**31 for label in labels)
    return {"optype": "categorical", "dataType": "integer" if whole else "string"}


def data_field(name: str, labels: Sequence[Label]) -> Xml:
    values = [element("Value", value=label) for label in labels]
    return element("DataField", *values, name=name, **(label_type(labels) if labels else NUMBER))
