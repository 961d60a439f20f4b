from nnspec import Layer


def dense(weights, thresholds=None, activation="identity"):
    return Layer(weights, thresholds, activation)
