nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: clamp, min: 0, max: 6}
    neurons:
      - weights: [1.0]
