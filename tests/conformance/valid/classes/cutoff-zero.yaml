nnspec: 1
topology: [1, 1]
classes: [ham, spam]
cutoff: 0
layers:
  - activation: sigmoid
    neurons:
      - weights: [1.0]
