nnspec: 1
topology: [1, 1]
layers:
  - activation: gelu
    neurons:
      - weights: [1.0]
