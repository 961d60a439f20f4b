nnspec: 1
topology: [1, 1]
inputs:
  - offset: 1
    scale: 49
layers:
  - activation: {function: step, at: 1, inclusive: true}
    neurons:
      - weights: [1]
