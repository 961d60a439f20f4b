"""Converting a fitted scikit-learn estimator. There is no file to read: loading a pickle would run code."""

from nnspec.formats.sklearn.convert import from_sklearn

__all__ = ["from_sklearn"]
