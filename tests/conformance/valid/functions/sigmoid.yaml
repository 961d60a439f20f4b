nnspec: 1
topology: [1, 1]
layers:
  - activation: sigmoid
    neurons:
      - weights: [1.0]
