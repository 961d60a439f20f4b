nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: step, sharpness: 0.1, at: 0.9}
    neurons:
      - weights: [3]
