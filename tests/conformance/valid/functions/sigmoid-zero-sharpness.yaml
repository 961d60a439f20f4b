nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: sigmoid, sharpness: 0}
    neurons:
      - weights: [1.0]
