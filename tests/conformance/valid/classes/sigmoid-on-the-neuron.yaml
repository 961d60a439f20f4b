nnspec: 1
topology: [1, 1]
classes: [ham, spam]
layers:
  - activation: tanh
    neurons:
      - weights: [1.0]
        activation: sigmoid
