nnspec: 1
topology: [1, 1]
layers:
  - activation: leaky_relu
    neurons:
      - weights: [1.0]
