nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: silu, sharpness: 1.5}
    neurons:
      - weights: [1.0]
