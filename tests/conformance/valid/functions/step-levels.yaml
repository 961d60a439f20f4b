nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: step, low: -1, high: 2, inclusive: false}
    neurons:
      - weights: [1.0]
