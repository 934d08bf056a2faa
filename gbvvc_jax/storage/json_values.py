"""Frozen values to and from what JSON holds, attribute by attribute."""

from typing import Any

from cattrs.preconf.json import make_converter

Json = dict[str, Any]

_converter = make_converter(detailed_validation=False)
as_json = _converter.unstructure
from_json = _converter.structure
