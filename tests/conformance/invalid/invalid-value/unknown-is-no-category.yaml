nnspec: 1
topology: [2, 1]
inputs:
  - categories: [a, b]
    unknown: c
layers:
  - activation: identity
    neurons:
      - weights: [1, 2]
