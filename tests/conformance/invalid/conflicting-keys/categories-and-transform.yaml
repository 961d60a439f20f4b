nnspec: 1
topology: [2, 1]
inputs:
  - categories: [1, 2]
    transform: log
layers:
  - activation: identity
    neurons:
      - weights: [1, 2]
