nnspec: 1
topology: [1, 1]
classes: [false, true]
layers:
  - activation: sigmoid
    neurons:
      - weights: [2]
