"""The most that nnspec reads. Past a limit it refuses at once, instead of running out of time or memory."""

from nnspec.diagnostics import NnspecError, error

FILE_BYTES = 512 * 2**20
"""A model file in any format, and whatever it unpacks to or refers to."""
PARAMETERS = 20_000_000
LAYERS = 1_000
NESTING = 32
DIAGNOSTICS = 50
"""Findings shown for one file. The rest are counted."""


def exceeded(what: str, limit: int, unit: str) -> NnspecError:
    return error("limit", f"{what} is past the limit of {limit:,} {unit}")


def check_bytes(size: int, what: str = "the file") -> None:
    if size > FILE_BYTES:
        raise exceeded(what, FILE_BYTES, "bytes")


def check_network(layers: int, parameters: int) -> None:
    """Call this with sizes that a file declares, before allocating anything from them."""
    if layers > LAYERS:
        raise exceeded("the network", LAYERS, "layers")
    if parameters > PARAMETERS:
        raise exceeded("the network", PARAMETERS, "parameters")
