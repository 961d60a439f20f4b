nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: step, at: 1, sharpness: -4}
    neurons:
      - weights: [1.0]
