nnspec: 1
topology: [1, 1]
inputs:
  - transform: {function: log, lambda: 2}
layers:
  - activation: identity
    neurons:
      - weights: [1]
