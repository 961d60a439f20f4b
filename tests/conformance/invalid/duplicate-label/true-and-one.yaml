nnspec: 1
topology: [1, 2]
classes: [true, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1]
      - weights: [-1]
