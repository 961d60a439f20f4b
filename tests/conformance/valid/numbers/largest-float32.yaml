nnspec: 1
precision: float32
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [3.4028235e+38]
