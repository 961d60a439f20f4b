nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: relu, sharpness: -2}
    neurons:
      - weights: [1.0]
