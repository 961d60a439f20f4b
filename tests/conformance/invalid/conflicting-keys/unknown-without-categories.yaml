nnspec: 1
topology: [1, 1]
inputs:
  - unknown: other
layers:
  - activation: identity
    neurons:
      - weights: [1]
