nnspec: 1
topology: [2, 1]
inputs:
  - categories: [1, 2]
    unknown: 1
layers:
  - activation: identity
    neurons:
      - weights: [2, 5]
