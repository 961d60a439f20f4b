nnspec: 1
topology: [3, 1]
layers:
  - activation: identity
    neurons:
      - weights: [3, -2, +4]
