nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: step, at: 0.5, inclusive: true}
    neurons:
      - weights: [1.0]
