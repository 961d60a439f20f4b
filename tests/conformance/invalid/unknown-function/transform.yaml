nnspec: 1
topology: [1, 1]
inputs:
  - transform: ln
layers:
  - activation: identity
    neurons:
      - weights: [1]
