nnspec: 1
topology: [20, 1]
layers:
  - activation: {function: step, inclusive: true}
    neurons:
      - weights: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, -1.0, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
