nnspec: 1
topology: [1, 1]
layers:
  - activation: gelu_tanh
    neurons:
      - weights: [1]
