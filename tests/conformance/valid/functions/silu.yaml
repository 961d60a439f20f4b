nnspec: 1
topology: [1, 1]
layers:
  - activation: silu
    neurons:
      - weights: [1.0]
