nnspec: 1
topology: [2, 2]
layers:
  - activation: identity
    neurons:
      - weights: [0.5, -1.25, 0.1]
      - weights: [1.5, 0.75, -0.2]
