nnspec: 1
topology: [2, 1]
layers:
  - activation: {function: step}
    neurons:
      - weights: [-1, 0.1]
