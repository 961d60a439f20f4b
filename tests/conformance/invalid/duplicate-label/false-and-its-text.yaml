nnspec: 1
topology: [2, 1]
inputs:
  - categories: [false, "FALSE"]
layers:
  - activation: identity
    neurons:
      - weights: [1, 2]
