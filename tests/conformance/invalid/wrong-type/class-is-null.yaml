nnspec: 1
topology: [1, 2]
classes: [maybe, null]
layers:
  - activation: identity
    neurons:
      - weights: [1]
      - weights: [-1]
