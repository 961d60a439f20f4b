nnspec: 1
topology: [2, 2]
classes: [1, 010]
layers:
  - activation: identity
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
