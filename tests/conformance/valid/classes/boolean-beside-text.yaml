nnspec: 1
topology: [1, 2]
classes: [maybe, true]
layers:
  - activation: identity
    neurons:
      - weights: [1]
      - weights: [-1]
