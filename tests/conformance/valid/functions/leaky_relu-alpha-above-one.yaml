nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: leaky_relu, alpha: 3}
    neurons:
      - weights: [1.0]
