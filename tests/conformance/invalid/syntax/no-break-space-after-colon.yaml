nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1]
