nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: clamp, max: 0.5}
    neurons:
      - weights: [1.0]
