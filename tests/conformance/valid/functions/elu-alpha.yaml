nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: elu, alpha: 1.5}
    neurons:
      - weights: [1.0]
