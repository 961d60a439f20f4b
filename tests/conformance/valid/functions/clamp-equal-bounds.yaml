nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: clamp, min: 2, max: 2}
    neurons:
      - weights: [1.0]
