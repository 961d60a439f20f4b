nnspec: 1
topology: [1, 1]
inputs:
  - transform: {function: box_cox, lambda: 0}
layers:
  - activation: identity
    neurons:
      - weights: [1]
