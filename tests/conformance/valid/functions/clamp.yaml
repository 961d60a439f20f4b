nnspec: 1
topology: [1, 1]
layers:
  - activation: clamp
    neurons:
      - weights: [1.0]
