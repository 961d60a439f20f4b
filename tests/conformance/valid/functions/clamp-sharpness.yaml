nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: clamp, sharpness: 0.25}
    neurons:
      - weights: [1.0]
