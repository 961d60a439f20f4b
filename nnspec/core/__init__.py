"""The network and its arithmetic. This package knows numpy, and no files."""
