nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: leaky_relu, alpha: 0.2}
    neurons:
      - weights: [1.0]
