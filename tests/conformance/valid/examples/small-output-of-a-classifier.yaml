nnspec: 1
topology: [1, 1]
classes: [low, high]
layers:
  - activation: sigmoid
    neurons:
      - weights: [1]
examples:
  - input: [-20]
    output: [5.0e-9]
