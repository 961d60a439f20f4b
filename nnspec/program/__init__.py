"""What a model computes, as operations and functions. This package knows neither files nor `Network`."""
