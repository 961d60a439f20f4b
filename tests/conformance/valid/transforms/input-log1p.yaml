nnspec: 1
topology: [1, 1]
inputs:
  - transform: log1p
layers:
  - activation: identity
    neurons:
      - weights: [1]
