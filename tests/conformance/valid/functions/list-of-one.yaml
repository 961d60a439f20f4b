nnspec: 1
topology: [1, 1]
layers:
  - activation: [tanh]
    neurons:
      - weights: [1.0]
