nnspec: 1
topology: [1, 1]
inputs:
  - transform: log10
layers:
  - activation: identity
    neurons:
      - weights: [1]
